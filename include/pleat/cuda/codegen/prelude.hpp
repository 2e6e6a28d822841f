// The text that every generated kernel starts with. It stands in for CUDA's headers, which are slow to compile.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view prelude = R"cuda(
#define HELPER __device__ __forceinline__

using uint8 = unsigned char;
using int8 = signed char;
using uint16 = unsigned short;
using int16 = short;
using int64 = long long;
using uint64 = unsigned long long;

#ifdef __CUDA_ARCH__
HELPER uint16 to_half(float x) { uint16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
HELPER float from_half(uint16 h) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
#endif
#if __CUDA_ARCH__ >= 800
HELPER float larger(float a, float b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
HELPER float smaller(float a, float b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
// A pair is converted four times as fast as one.
HELPER uint16 to_bfloat16(float x) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(pair) : "f"(x));
  __builtin_assume(pair % 65536 == 0);
  return pair >> 16;
}
#else
HELPER uint16 to_bfloat16(float x) {
  const unsigned word = __float_as_int(x);
  return x != x ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}
#endif

struct Half {
  Half() = default;
  HELPER explicit Half(float x) : bits(to_half(x)) {}
  HELPER operator float() const { return from_half(bits); }
  uint16 bits;
};

struct BFloat16 {
  BFloat16() = default;
  HELPER explicit BFloat16(float x) : bits(to_bfloat16(x)) {}
  HELPER operator float() const { return __int_as_float(unsigned(bits) << 16); }
  uint16 bits;
};

// A real as an integer, rounded toward zero. CUDA leaves the result open for NaN and for what does not fit, and GPUs
// saturate. Here they give the lowest integer, as on x86.
template <class T, class Real> HELPER T truncated(Real x) {
  constexpr T lowest = T(1ull << (8 * sizeof(T) - 1));
  return fabs(x) < -Real(lowest) ? T(x) : lowest;
}

// NaN wins.
template <class T> HELPER T larger(T a, T b) { return b > a || b != b ? b : a; }
template <class T> HELPER T smaller(T a, T b) { return b < a || b != b ? b : a; }

// `a / b`, given the reciprocal of a positive `b`. The remainder of the first guess is exact, and corrects it.
HELPER float divided(float a, float b, float reciprocal) {
  const float guess = a * reciprocal;
  const float corrected = fma(fma(b, guess, -a), -reciprocal, guess);
  return corrected == corrected ? corrected : guess;
}

// Most GPUs are slow in `double`, and all are slow to convert to it. Nearly all such sums stay in the range of `float`.
// Above 2^-100, the squares that have underflowed are too small to matter.
template <class... Terms> HELPER double sum_of_squares(Terms... terms) {
  float narrow = 0;
  ((narrow = fma(terms, terms, narrow)), ...);
  if (__builtin_expect(narrow >= 0x1p-100f && narrow <= 0x1p127f, true)) return narrow;
  double wide = 0;
  ((wide = fma(double(terms), double(terms), wide)), ...);
  return wide;
}

// Integers wrap.
HELPER unsigned bits(int x) { return x; }
HELPER uint64 bits(int64 x) { return x; }
template <class T> HELPER T plus(T a, T b) { return bits(a) + bits(b); }
template <class T> HELPER T minus(T a, T b) { return bits(a) - bits(b); }
template <class T> HELPER T times(T a, T b) { return bits(a) * bits(b); }
template <class T> HELPER T shifted_left(T x, T count) { return bits(x) << count; }
HELPER int64 times_lower_halves(int64 a, int64 b) { return 1ull * unsigned(a) * unsigned(b); }
template <class T> HELPER T negated(T x) { return minus(T(0), x); }
template <class T> HELPER T magnitude(T x) { return x < 0 ? negated(x) : x; }
template <class T> HELPER T quotient(T a, T b) { return b == -1 ? negated(a) : a / b; }
template <class T> HELPER T modulo(T a, T b) { return b == -1 ? 0 : a % b; }

template <class T> __device__ __noinline__ T any_power(T base, T exponent) {
  if constexpr (T(0.5) != 0) {
    return pow(base, exponent);
  } else {
    T result = exponent >= 0 || base == 1 || base == -1;
    for (auto rest = bits(exponent); rest != 0; rest >>= 1, base = times(base, base)) {
      if (rest & 1) result = times(result, base);
    }
    return result;
  }
}

template <class T> HELPER T power(T base, T exponent) {
  if constexpr (T(0.5) != 0) return exponent == 2 ? base * base : any_power(base, exponent);
  return any_power(base, exponent);
}

// A thread notes its first fault in registers, and reports it when it ends. With a branch at each check, its loads
// could not overlap.
struct Fault {
  HELPER void note(bool is_bad, int64 its_cause, int64 its_index, int64 its_extent) {
    const bool is_first = is_bad & (cause == 0);
    cause = is_first ? its_cause : cause, index = is_first ? its_index : index, extent = is_first ? its_extent : extent;
  }

  // Only the first report is kept. In a CUDA graph, which the host does not check, it also stops the GPU.
  HELPER ~Fault() {
    // The report is in the host's memory, where the atomics of millions of threads would take seconds.
    if (cause == 0 || *static_cast<volatile int64*>(report) != 0) return;
    if (atomicCAS(reinterpret_cast<uint64*>(report), 0, cause) != 0) return;
    report[1] = index, report[2] = extent;
    __threadfence_system();
    assert(!report[3] && "pleat: a CUDA graph has met an index out of range, or an integer division by zero");
  }

  int64* report;
  int64 cause = 0, index = 0, extent = 0;
};

// A tile may stick out of its tensor, so only a `wanted` value is at fault.
template <class T> HELPER T divisor(T x, bool wanted, Fault* fault) {
  fault->note(x == 0 && wanted, 1, 0, 0);
  return x == 0 ? 1 : x;
}

HELPER int64 in_range(int64 operation, int64 index, int64 low, int64 extent, bool wanted, Fault* fault) {
  const bool good = low <= index && index < extent;
  fault->note(!good && wanted, operation, index, extent);
  return good ? index : 0;
}

// Indices. Those that are divided are never negative.
HELPER bool within(Index i, Index extent) { return bits(i) < bits(extent); }
HELPER Index over(Index i, Index n) { return bits(i) / bits(n); }
HELPER Index rest(Index i, Index n) { return bits(i) % bits(n); }
HELPER Index replicate(Index i, Index n) { return smaller<Index>(larger<Index>(i, 0), n - 1); }
HELPER Index reflect(Index i, Index n) { return smaller(magnitude(i), 2 * n - 2 - magnitude(i)); }
HELPER Index symmetric(Index i, Index n) { return i < 0 ? -1 - i : smaller(i, 2 * n - 1 - i); }

// Adjacent elements, which one instruction moves.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };

template <int N, class T> HELPER Pack<T, N> load(const T* from) { return *reinterpret_cast<const Pack<T, N>*>(from); }

// Zeros if it lies outside the `size` elements.
template <int N, class T> HELPER Pack<T, N> load(const T* data, Index i, Index size) {
  return within(i, size) ? load<N>(data + i) : Pack<T, N>{};
}

// The same where it may lie across the end.
template <int N, class T> HELPER Pack<T, N> load_ragged(const T* data, Index i, Index size) {
  if (within(i, size - size % N)) return load<N>(data + i);
  Pack<T, N> pack;
#pragma unroll
  for (int k = 0; k < N; ++k) pack.at[k] = load<1>(data, i + k, size).at[0];
  return pack;
}

template <int N, class T, class Value> HELPER Pack<T, N> all_of(const T*, Value value) {
  Pack<T, N> pack;
#pragma unroll
  for (int k = 0; k < N; ++k) pack.at[k] = T(value);
  return pack;
}

template <class T, class... Values> HELPER void store(T* to, Values... values) {
  *reinterpret_cast<Pack<T, sizeof...(Values)>*>(to) = {{T(values)...}};
}

template <class T> HELPER T shuffle(T x, int distance) { return __shfl_xor_sync(~0u, x, distance); }

// Gives lane `i` of each warp the value of warp `i`.
template <int Warps, class T> HELPER T across_warps(T x) {
  __shared__ T values[Warps];
  __syncthreads();
  if (threadIdx.x % 32 == 0) values[threadIdx.x / 32] = x;
  __syncthreads();
  return values[threadIdx.x % Warps];
}
)cuda";

}  // namespace pleat::PLEAT_DETAIL::gpu
