// Keeps pleat fast in a build without optimisation, where its kernels would be hundreds of times slower. g++ optimises
// what is defined between the two macros, and leaves the program's own code as it is.
//
// It inlines only functions that it has optimised, the standard library's too. So it gains most in a file that
// includes <pleat/pleat.hpp> before any other header.
#pragma once

#if defined(__OPTIMIZE__) || defined(PLEAT_UNOPTIMISED) || defined(__clang__) || defined(__NVCC__)
#define PLEAT_BEGIN_OPTIMISED
#define PLEAT_END_OPTIMISED
#else
#define PLEAT_OPTIMISED_BY_PRAGMA
#define PLEAT_BEGIN_OPTIMISED _Pragma("GCC push_options") _Pragma("GCC optimize(\"O2\", \"inline\")")
#define PLEAT_END_OPTIMISED _Pragma("GCC pop_options")
#endif
