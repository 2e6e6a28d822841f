// The part of a matrix product's kernel that is the same for all operands.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view gemm_routine = R"cuda(
// A core keeps one thread's sums of a block's `Rows` by `Columns` results. It multiplies `Panel`s in shared memory,
// which are filled in fours: along the depth, or else along their own side.

// Each thread has `Fours` by `Fours` squares of 4 by 4.
template <class T, int Rows, int Columns, int Fours> struct PlainCore {
  using Sum = T;
  static constexpr int rows = Rows, columns = Columns, depth = 16;
  static constexpr int down = Rows / 4 / Fours, across = Columns / 4 / Fours, threads = down * across;

  template <int Side, bool AlongDepth> struct Panel {
    HELPER void put(int four, int other, Pack<T, 4> values) {
      if constexpr (AlongDepth) {
#pragma unroll
        for (int k = 0; k < 4; ++k) fours[4 * four + k][other / 4].at[other % 4] = values.at[k];
      } else {
        fours[other][four] = values;
      }
    }
    Pack<T, 4> fours[depth][Side / 4 + 1];
  };

  template <class Left, class Right> HELPER void add(const Left& left, const Right& right) {
#pragma unroll
    for (int k = 0; k < depth; ++k) {
      Pack<T, 4> a[Fours], b[Fours];
#pragma unroll
      for (int i = 0; i < Fours; ++i) a[i] = left.fours[k][y + i * down], b[i] = right.fours[k][x + i * across];
#pragma unroll
      for (int i = 0; i < 4 * Fours; ++i) {
#pragma unroll
        for (int j = 0; j < 4 * Fours; ++j) {
          const T p = a[i / 4].at[i % 4];
          const T q = b[j / 4].at[j % 4];
          T& sum = sums[i][j / 4].at[j % 4];
          if constexpr (T(0.5) != 0) sum = fma(p, q, sum); else sum = plus(times(p, q), sum);
        }
      }
    }
  }

  template <class Emit> HELPER void for_each_four(Emit emit) const {
#pragma unroll
    for (int i = 0; i < 4 * Fours; ++i) {
#pragma unroll
      for (int j = 0; j < Fours; ++j) emit(4 * (y + i / 4 * down) + i % 4, x + j * across, sums[i][j]);
    }
  }

  // A warp is 4 threads down and 8 across, so each of its loads from shared memory takes one cycle.
  const int x = threadIdx.x % 8 + threadIdx.x / 32 % (across / 8) * 8;
  const int y = threadIdx.x / 8 % 4 + threadIdx.x / 32 / (across / 8) * 4;
  Pack<T, 4> sums[4 * Fours][Fours] = {};
};

// A warp multiplies squares of 16 by 16. Of each 16 by 8 results, lane `i` has two from column `i % 4 * 2` on, in row
// `i / 4` and in the row 8 below it.
#if __CUDA_ARCH__ >= 800
#define LOAD_SQUARE(mode)                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" mode ".b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(a.at[0]), "=r"(a.at[1]), "=r"(a.at[2]), "=r"(a.at[3]) : "l"(line) : "memory")
template <class Panel> HELPER Pack<unsigned, 4> square_of(const Panel& panel, int side, int k) {
  const int lane = threadIdx.x % 32;
  const auto* line = &panel(side + lane / 8 % 2 * 8 + lane % 8 * Panel::along_depth,
                            k + lane / 16 * 8 + lane % 8 * !Panel::along_depth);
  Pack<unsigned, 4> a;
  if constexpr (Panel::along_depth) LOAD_SQUARE(""); else LOAD_SQUARE(".trans");
  return a;
}

#define ADD_PRODUCT(T, type)                                                                                      \
  HELPER void add_product(T, Pack<float, 4>& sums, Pack<unsigned, 4> a, Pack<unsigned, 4> b, int half) {          \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                                            \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                         \
        : "+f"(sums.at[0]), "+f"(sums.at[1]), "+f"(sums.at[2]), "+f"(sums.at[3])                                  \
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[half]), "r"(b.at[half + 2]));          \
  }
ADD_PRODUCT(Half, "f16")
ADD_PRODUCT(BFloat16, "bf16")
#else
template <class Panel> HELPER auto square_of(const Panel& panel, int side, int k) {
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

// For operands that a 16-bit `T` holds exactly. Each warp has 32 by 64 sums.
template <class T, int Rows, int Columns> struct TensorCore {
  using Sum = float;
  static constexpr int rows = Rows, columns = Columns, depth = 32, threads = Rows * Columns / 64;

  template <int Side, bool AlongDepth> struct alignas(16) Panel {
    static constexpr bool along_depth = AlongDepth;
    HELPER void put(int four, int other, Pack<float, 4> v) {
      store(&lines[other][4 * four], v.at[0], v.at[1], v.at[2], v.at[3]);
    }
    HELPER const T& operator()(int side, int k) const { return AlongDepth ? lines[side][k] : lines[k][side]; }
    T lines[AlongDepth ? Side : depth][(AlongDepth ? depth : Side) + 8];  // so that eight lines meet all banks
  };

  template <class Left, class Right> HELPER void add(const Left& left, const Right& right) {
#pragma unroll
    for (int k = 0; k < depth; k += 16) {
      const auto upper = square_of(left, top, k), lower = square_of(left, top + 16, k);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto b = square_of(right, first + 16 * j, k);
#pragma unroll
        for (int i = 0; i < 4; ++i) add_product(T(), sums[i / 2][j][i % 2], i < 2 ? upper : lower, b, i % 2);
      }
    }
  }

  // Neighbouring lanes trade pairs, so that each has four of a row.
  template <class Emit> HELPER void for_each_four(Emit emit) const {
    const int lane = threadIdx.x % 32;
    const bool odd = lane % 2;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        Pack<float, 4> four;
#pragma unroll
        for (int k = 0; k < 2; ++k) {
          const float a = sums[i / 2][j][0].at[i % 2 * 2 + k], b = sums[i / 2][j][1].at[i % 2 * 2 + k];
          const float traded = shuffle(odd ? a : b, 1);
          four.at[k] = odd ? traded : a, four.at[k + 2] = odd ? b : traded;
        }
        emit(top + 8 * i + lane / 4, first / 4 + 4 * j + 2 * odd + lane / 2 % 2, four);
      }
    }
  }

  const int top = threadIdx.x / 32 % (Rows / 32) * 32;
  const int first = threadIdx.x / Rows * 64;
  Pack<float, 4> sums[2][4][2] = {};
};

// One thread's share of an operand, on its way to a panel.
template <class Core, int Side, bool AlongDepth> struct Share {
  static constexpr int across = (AlongDepth ? Core::depth : Side) / 4;
  static constexpr int count = Side * Core::depth / 4 / Core::threads;
  using Panel = typename Core::template Panel<Side, AlongDepth>;

  static HELPER int four() { return threadIdx.x % across; }
  static HELPER int other(int i) { return threadIdx.x / across + i * (Core::threads / across); }

  template <class Read> HELPER void fetch(Read read, Index batch, Index side, Index depth) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      held[i] = AlongDepth ? read(batch, side + other(i), over(depth, 4) + four())
                           : read(batch, over(side, 4) + four(), depth + other(i));
    }
  }

  HELPER void publish(Panel& panel) const {
#pragma unroll
    for (int i = 0; i < count; ++i) panel.put(four(), other(i), held[i]);
  }

  Pack<typename Core::Sum, 4> held[count];
};

// The next panels are fetched while the current ones are multiplied. The depth is dealt out in turn to `parts`.
template <class Core, bool LeftAlongDepth, bool RightAlongDepth, class Left, class Right, class Finish>
HELPER void multiply(Left left, Right right, Finish finish, Index row_tiles, Index column_tiles, Index parts,
                     Index depth) {
  Share<Core, Core::rows, LeftAlongDepth> a;
  Share<Core, Core::columns, RightAlongDepth> b;
  __shared__ typename decltype(a)::Panel as[2];
  __shared__ typename decltype(b)::Panel bs[2];

  // Neighbouring blocks share the operand that is the larger.
  const Index tile = rest(blockIdx.x, row_tiles * column_tiles);
  const Index row = (row_tiles < column_tiles ? rest(tile, row_tiles) : over(tile, column_tiles)) * Core::rows;
  const Index column = (row_tiles < column_tiles ? over(tile, row_tiles) : rest(tile, column_tiles)) * Core::columns;
  const Index part = rest(over(blockIdx.x, row_tiles * column_tiles), parts);
  const Index batch = over(over(blockIdx.x, row_tiles * column_tiles), parts);

  Core core;
  a.fetch(left, batch, row, part * Core::depth);
  b.fetch(right, batch, column, part * Core::depth);
  int current = 0;
  for (Index start = part * Core::depth; start < depth; current ^= 1) {
    a.publish(as[current]);
    b.publish(bs[current]);
    __syncthreads();
    start += parts * Core::depth;
    if (start < depth) {
      a.fetch(left, batch, row, start);
      b.fetch(right, batch, column, start);
    }
    core.add(as[current], bs[current]);
  }
  core.for_each_four([&](int i, int four, Pack<typename Core::Sum, 4> sums) {
    finish(batch, part, row + i, over(column, 4) + four, sums);
  });
}
)cuda";

}  // namespace pleat::PLEAT_DETAIL::gpu
