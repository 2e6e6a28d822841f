// Refuses the compiler's flags under which no right values can be promised. They let it assume that there is no NaN or
// infinity, and cancel the steps by which functions round, also inside the standard library and xsimd.
#pragma once

#if defined(__FAST_MATH__)
#error "pleat: -ffast-math and -Ofast give wrong values; add -fno-fast-math for this file"
#elif __FINITE_MATH_ONLY__
#error "pleat: -ffinite-math-only gives wrong values; add -fno-finite-math-only for this file"
#elif defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error \
    "pleat: -funsafe-math-optimizations (-fassociative-math, -freciprocal-math, -fno-signed-zeros) gives wrong values"
#elif defined(__clang__) && defined(__x86_64__)
// clang has no macro for those flags. It refuses this pragma under them, and quotes the line.
#pragma float_control(except, on, push)  // pleat: -funsafe-math-optimizations, or a part of it, gives wrong values
#pragma float_control(pop)
#endif
