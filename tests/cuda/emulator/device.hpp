// What CUDA gives a kernel, for the host's compiler. The emulator puts this before each generated source, unchanged.
// It includes nothing, so that a kernel builds quickly.
#pragma once

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads)
#define __shared__ static  // one block runs at a time

struct Coordinate {
  unsigned x;
};

// These are in threads.hpp, and the last in runtime.cpp.
extern "C" {
extern Coordinate threadIdx, blockIdx, blockDim;
void __syncthreads();
unsigned long long exchange_in_warp(unsigned long long bits, int distance);
unsigned __ballot_sync(unsigned mask, bool vote);
unsigned short to_half(float x);
float from_half(unsigned short bits);
void fail_assertion(const char* condition);
}

#define assert(condition) ((condition) ? void() : fail_assertion(#condition))

inline void __threadfence_system() {}
inline void memcpy(void* to, const void* from, unsigned long size) { __builtin_memcpy(to, from, size); }

inline int __syncthreads_and(int condition) {
  __shared__ bool all;
  __syncthreads();
  all = true;
  __syncthreads();
  all = all && condition != 0;
  __syncthreads();
  return static_cast<int>(all);
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (static_cast<unsigned long long>(high) << 32 | low) >> shift % 32;
}

template <class To, class From>
To with_bits_of(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T x, int distance) {
  return with_bits_of<T>(exchange_in_warp(with_bits_of<unsigned long long>(x), distance));
}

inline void __syncwarp() { exchange_in_warp(0, 0); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(static_cast<int>(x)); }

inline float __int_as_float(int x) { return with_bits_of<float>(x); }
inline int __float_as_int(float x) { return with_bits_of<int>(x); }
inline double __longlong_as_double(long long x) { return with_bits_of<double>(x); }
inline long long __double_as_longlong(double x) { return with_bits_of<long long>(x); }

inline unsigned long long atomicCAS(unsigned long long* address, unsigned long long expected,
                                    unsigned long long value) {
  return __sync_val_compare_and_swap(address, expected, value);
}

// One thread runs at a time. An atomic sum of reals would not repeat on a GPU, and does not compile here.
template <class T>
T atomicAdd(T* address, T value) {
  return __sync_fetch_and_add(address, value);
}

template <class T>
T atomicMax(T* address, T value) {
  return __sync_lock_test_and_set(address, *address > value ? *address : value);
}

// Overloads for `float` and `double` alone, so that a call with mixed types does not compile.
#define AS_IN_C(name)                                \
  template <class... Rest>                           \
  float name(float x, Rest... rest) {                \
    static_assert((__is_same(Rest, float) && ...));  \
    return __builtin_##name##f(x, rest...);          \
  }                                                  \
  template <class... Rest>                           \
  double name(double x, Rest... rest) {              \
    static_assert((__is_same(Rest, double) && ...)); \
    return __builtin_##name(x, rest...);             \
  }
// clang-format off
AS_IN_C(fma) AS_IN_C(fmod) AS_IN_C(pow) AS_IN_C(atan2) AS_IN_C(fabs) AS_IN_C(floor) AS_IN_C(ceil) AS_IN_C(trunc)
AS_IN_C(nearbyint) AS_IN_C(sqrt) AS_IN_C(exp) AS_IN_C(expm1) AS_IN_C(log) AS_IN_C(log1p) AS_IN_C(log2) AS_IN_C(sin)
AS_IN_C(cos) AS_IN_C(tanh) AS_IN_C(erf) AS_IN_C(exp2) AS_IN_C(log10)

template <class T> T rsqrt(T x) { return 1 / sqrt(x); }

/// Calls a kernel with one word for each parameter. With no words, it only counts them.
template <class... Parameters>
int enter(void (*kernel)(Parameters...), const unsigned long long* words) {
  // clang-format on
  // Unlike those of a call, the arguments in braces are evaluated in order.
  struct Call {
    Call(void (*function)(Parameters...), Parameters... arguments) { function(arguments...); }
  };
  if (words != nullptr) Call{kernel, with_bits_of<Parameters>(*words++)...};
  return sizeof...(Parameters);
}
