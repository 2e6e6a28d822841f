// The instruction set of the file that includes this.
#pragma once

#if defined(__AVX512F__)
#define COMPILED_FOR "avx512"
#elif defined(__AVX2__)
#define COMPILED_FOR "avx2"
#else
#define COMPILED_FOR "sse2"
#endif
