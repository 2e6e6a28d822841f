// What the kernels of matrix products and of attention share: panels of operands, and the tensor cores' instructions.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view panel_routine = R"cuda(
// A panel is a block's part of an operand, in shared memory. It is filled in runs of elements, which lie along its depth
// or else along its side. Up to `abreast` threads fill neighbouring runs, as more would meet in the same banks.
template <class T, int Side, int Depth, bool AlongDepth> struct PlainPanel {
  using Run = Pack<T, 4>;
  static constexpr int side = Side, depth = Depth, run = 4, abreast = AlongDepth ? 4 : 32;
  static constexpr bool along_depth = AlongDepth;

  HELPER void put(int line, int place, Run values) {
    if constexpr (AlongDepth) {
#pragma unroll
      for (int k = 0; k < 4; ++k) fours[4 * place + k][line / 4].at[line % 4] = values.at[k];
    } else {
      fours[line][place] = values;
    }
  }
  HELPER const T& operator()(int i, int k) const { return fours[k][i / 4].at[i % 4]; }

  Run fours[Depth][Side / 4 + 1];
};

// For the tensor cores, whose `T` has 16 bits.
template <class T, int Side, int Depth, bool AlongDepth> struct alignas(16) TensorPanel {
  using Run = Pack<int, 4>;  // words of two elements
  static constexpr int side = Side, depth = Depth, run = 8, abreast = 32;
  static constexpr bool along_depth = AlongDepth;

  HELPER void put(int line, int place, Run values) { *reinterpret_cast<Run*>(&lines[line][8 * place]) = values; }
  HELPER const T& operator()(int i, int k) const { return AlongDepth ? lines[i][k] : lines[k][i]; }

  T lines[AlongDepth ? Side : Depth][(AlongDepth ? Depth : Side) + 8];  // so that eight lines meet all banks
};

HELPER int joined(unsigned low, unsigned high) { return low | high << 16; }

// Half as many words as are given, from the 16-bit element `first` on, which is in the first half.
template <class... Words> HELPER Pack<int, sizeof...(Words) / 2> window_in(int first, Words... given) {
  constexpr int count = sizeof...(Words) / 2;
  int words[] = {given...};
#pragma unroll
  for (int step = count / 2; step > 0; step /= 2) {
#pragma unroll
    for (int i = 0; i < count + step; ++i) words[i] = first & 2 * step ? words[i + step] : words[i];
  }
  Pack<int, count> window;
#pragma unroll
  for (int i = 0; i < count; ++i) window.at[i] = __funnelshift_r(words[i], words[i + 1], 16 * first);
  return window;
}

// One thread's share of an operand, on its way to a panel.
template <class Panel, int Threads> struct Share {
  static constexpr int lines = Panel::along_depth ? Panel::side : Panel::depth;
  static constexpr int runs = Panel::side * Panel::depth / Panel::run, count = (runs + Threads - 1) / Threads;
  static constexpr int even = runs / lines & -(runs / lines), abreast = even < Panel::abreast ? even : Panel::abreast;

  static HELPER bool has(int i) { return threadIdx.x % Threads + i * Threads < runs; }
  static HELPER int turn(int i) { return threadIdx.x % Threads / abreast + i * (Threads / abreast); }
  static HELPER int line(int i) { return turn(i) % lines; }
  static HELPER int place(int i) { return turn(i) / lines * abreast + threadIdx.x % abreast; }

  template <class Read> HELPER void fetch(Read read, Index batch, Index side, Index depth) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (!has(i)) break;
      held[i] = Panel::along_depth ? read(batch, side + line(i), over(depth, Panel::run) + place(i))
                                   : read(batch, over(side, Panel::run) + place(i), depth + line(i));
    }
  }

  HELPER void publish(Panel& panel) const {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (has(i)) panel.put(line(i), place(i), held[i]);
    }
  }

  typename Panel::Run held[count];
};

// A warp multiplies squares of 16 by 16. Of each 16 by 8 results, lane `i` has two from column `i % 4 * 2` on, in row
// `i / 4` and in the row 8 below it.
#if __CUDA_ARCH__ >= 800
#define LOAD_SQUARE(mode)                                                                  \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" mode ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(a.at[0]), "=r"(a.at[1]), "=r"(a.at[2]), "=r"(a.at[3]) : "r"(line) : "memory")
// The quarters come in the order of the registers that `mma` takes, which is another for its right operand.
template <bool IsRight, class Panel> HELPER Pack<unsigned, 4> square_of(const Panel& panel, int side, int k) {
  const unsigned lane = threadIdx.x % 32, low = lane / 8 % 2 * 8, high = lane / 16 * 8;
  const unsigned line = __cvta_generic_to_shared(&panel(side + (IsRight ? high : low) + lane % 8 * Panel::along_depth,
                                                        k + (IsRight ? low : high) + lane % 8 * !Panel::along_depth));
  Pack<unsigned, 4> a;
  if constexpr (Panel::along_depth) LOAD_SQUARE(""); else LOAD_SQUARE(".trans");
  return a;
}

#define INSTRUCTIONS_FOR(T, type)                                                                                 \
  HELPER int word_of(T, Pack<float, 2> pair) {                                                                    \
    int word;                                                                                                     \
    asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.at[1]), "f"(pair.at[0]));                     \
    return word;                                                                                                  \
  }                                                                                                               \
  HELPER void add_product(T, Pack<float, 4>& sums, Pack<unsigned, 4> a, Pack<unsigned, 4> b, int half) {          \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                                            \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                         \
        : "+f"(sums.at[0]), "+f"(sums.at[1]), "+f"(sums.at[2]), "+f"(sums.at[3])                                  \
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * half]), "r"(b.at[2 * half + 1]));  \
  }
INSTRUCTIONS_FOR(Half, "f16")
INSTRUCTIONS_FOR(BFloat16, "bf16")
#else
template <class T> HELPER int word_of(T, Pack<float, 2> pair) { return joined(T(pair.at[0]).bits, T(pair.at[1]).bits); }

template <bool IsRight, class Panel> HELPER auto square_of(const Panel& panel, int side, int k) {
  return [&panel, side, k](int i, int j) { return float(panel(side + i, k + j)); };
}

template <class T, class A, class B> HELPER void add_product(T, Pack<float, 4>& sums, A a, B b, int half) {
  const int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int k = 0; k < 16; ++k) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      sums.at[i] = fma(a(lane / 4 + i / 2 * 8, k), b(half * 8 + lane % 4 * 2 + i % 2, k), sums.at[i]);
  }
}
#endif
)cuda";

}  // namespace pleat::PLEAT_DETAIL::gpu
