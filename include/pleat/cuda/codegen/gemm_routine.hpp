// The part of a matrix product's kernel that is the same for all operands. It follows panel_routine.hpp.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view gemm_routine = R"cuda(
// A core keeps one thread's sums of a block's `Rows` by `Columns` results. It multiplies the panels of two operands.

// Each thread has `Fours` by `Fours` squares of 4 by 4.
template <class T, int Rows, int Columns, int Fours> struct PlainCore {
  using Sum = T;
  static constexpr int rows = Rows, columns = Columns, depth = 16;
  static constexpr int down = Rows / 4 / Fours, across = Columns / 4 / Fours, threads = down * across;
  template <int Side, bool AlongDepth> using Panel = PlainPanel<T, Side, depth, AlongDepth>;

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

// For operands that a 16-bit `T` holds exactly. Each warp has 32 by 64 sums.
template <class T, int Rows, int Columns> struct TensorCore {
  using Sum = float;
  static constexpr int rows = Rows, columns = Columns, depth = 32, threads = Rows * Columns / 64;
  template <int Side, bool AlongDepth> using Panel = TensorPanel<T, Side, depth, AlongDepth>;

  template <class Left, class Right> HELPER void add(const Left& left, const Right& right) {
#pragma unroll
    for (int k = 0; k < depth; k += 16) {
      const auto upper = square_of<false>(left, top, k), lower = square_of<false>(left, top + 16, k);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto b = square_of<true>(right, first + 16 * j, k);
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

// The next panels are fetched while the current ones are multiplied. The depth is dealt out in turn to `parts`.
template <class Core, bool LeftAlongDepth, bool RightAlongDepth, class Left, class Right, class Finish>
HELPER void multiply(Left left, Right right, Finish finish, Index row_tiles, Index column_tiles, Index parts,
                     Index depth) {
  using LeftPanel = typename Core::template Panel<Core::rows, LeftAlongDepth>;
  using RightPanel = typename Core::template Panel<Core::columns, RightAlongDepth>;
  __shared__ LeftPanel as[2];
  __shared__ RightPanel bs[2];
  Share<LeftPanel, Core::threads> a;
  Share<RightPanel, Core::threads> b;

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
