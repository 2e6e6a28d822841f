// The part of attention's kernel that is the same for all operands and all scores. It follows panel_routine.hpp.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view attention_routine = R"cuda(
HELPER float hidden_score() { return -__int_as_float(0x7f800000); }

// A core multiplies for a block's `Rows` queries. A thread has `height` of the rows, and shares each with the other
// `lanes` of one warp, which take its columns in turn, a pair at a time.

template <class T, int Rows> struct PlainRows {
  using Sum = T;
  static constexpr int rows = Rows, threads = 2 * Rows, height = 4, lanes = 8;
  template <int Side, int Depth, bool AlongDepth> using Panel = PlainPanel<T, Side, Depth, AlongDepth>;

  static HELPER int row(int i) { return threadIdx.x / lanes * height + i; }
  static HELPER int column(int pair) { return 2 * (pair * lanes + threadIdx.x % lanes); }
  static HELPER T weight(T x, T share) { return exp(x) * share; }

  static HELPER bool is_finite(Pack<T, 4> run) {
    return run.at[0] * 0 + run.at[1] * 0 + run.at[2] * 0 + run.at[3] * 0 == 0;
  }

  // The weights go through shared memory, and are ready after the next barrier.
  template <int Pairs> static HELPER const auto& as_operand(const Pack<T, 2> (&weights)[height][Pairs]) {
    __shared__ Panel<Rows, 2 * Pairs * lanes, false> panel;
#pragma unroll
    for (int j = 0; j < 2 * Pairs; ++j) {
      Pack<T, 4> four;
#pragma unroll
      for (int i = 0; i < height; ++i) four.at[i] = weights[i][j / 2].at[j % 2];
      panel.put(column(j / 2) + j % 2, row(0) / 4, four);
    }
    return panel;
  }

  template <int Pairs, class Left, class Right>
  static HELPER void add(Pack<T, 2> (&sums)[height][Pairs], const Left& left, const Right& right) {
#pragma unroll 8
    for (int k = 0; k < Right::depth; ++k) {
      const Pack<T, 4> a = load<4>(&left(row(0), k));
#pragma unroll
      for (int j = 0; j < Pairs; ++j) {
        const Pack<T, 2> b = load<2>(&right(column(j), k));
#pragma unroll
        for (int i = 0; i < 2 * height; ++i)
          sums[i / 2][j].at[i % 2] = fma(a.at[i / 2], b.at[i % 2], sums[i / 2][j].at[i % 2]);
      }
    }
  }
};

// The tensor cores leave the results of a square in the lanes from which they take a left operand: word `w` of a lane
// is its pair in row `w % 2 * 8 + lane / 4`, from column `w / 2 * 8 + lane % 4 * 2` on. So weights stay in registers.
#if __CUDA_ARCH__ >= 800
template <class T> HELPER Pack<unsigned, 4> square_in(T, Pack<unsigned, 4> words) { return words; }
HELPER float rough_exp2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#else
template <class T> HELPER auto square_in(T, Pack<unsigned, 4> words) {
  Pack<unsigned, 4> of_lane[4];
  for (int distance = 0; distance < 4; ++distance) {
    for (int w = 0; w < 4; ++w) of_lane[threadIdx.x % 4 ^ distance].at[w] = shuffle(words.at[w], distance);
  }
  return [=](int i, int k) {
    T element;
    element.bits = of_lane[k % 8 / 2].at[k / 8 * 2 + i / 8] >> k % 2 * 16;
    return float(element);
  };
}

HELPER float rough_exp2(float x) { return exp2(x); }
#endif

// For operands that a 16-bit `T` holds exactly. Each of four warps has one or two strips of 16 rows.
template <class T, int Rows> struct TensorRows {
  using Sum = float;
  static constexpr int rows = Rows, threads = 128, strips = Rows / 64, height = 2 * strips, lanes = 4;
  template <int Side, int Depth, bool AlongDepth> using Panel = TensorPanel<T, Side, Depth, AlongDepth>;
  template <int Squares> struct Weights { Pack<unsigned, 4> squares[strips][Squares]; };

  static HELPER int top() { return threadIdx.x / 32 * 16 * strips; }
  static HELPER int row(int i) { return top() + 8 * i + threadIdx.x % 32 / lanes; }
  static HELPER float weight(float x, float share) { return rough_exp2(x * 1.442695041f) * share; }

  // One more than the largest exponent carries into the sign.
  static HELPER bool is_finite(Pack<int, 4> run) {
    const unsigned exponent = T(-hidden_score()).bits, one = exponent & -exponent;
    unsigned carries = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) carries |= (run.at[i] & exponent * 0x10001) + one * 0x10001;
    return (carries & 0x80008000) == 0;
  }

  template <int Pairs> static HELPER auto as_operand(const Pack<float, 2> (&weights)[height][Pairs]) {
    Weights<Pairs / 2> rounded;
#pragma unroll
    for (int i = 0; i < height; ++i) {
#pragma unroll
      for (int j = 0; j < Pairs; ++j) rounded.squares[i / 2][j / 2].at[j % 2 * 2 + i % 2] = word_of(T(), weights[i][j]);
    }
    return rounded;
  }

  template <class Left> static HELPER auto square(const Left& panel, int strip, int k) {
    return square_of<false>(panel, top() + 16 * strip, k);
  }
  template <int Squares> static HELPER auto square(const Weights<Squares>& weights, int strip, int k) {
    return square_in(T(), weights.squares[strip][k / 16]);
  }

  template <int Pairs, class Left, class Right>
  static HELPER void add(Pack<float, 2> (&sums)[height][Pairs], const Left& left, const Right& right) {
#pragma unroll
    for (int k = 0; k < Right::depth; k += 16) {
      const auto first = square(left, 0, k), last = strips == 1 ? first : square(left, strips - 1, k);
#pragma unroll
      for (int j = 0; j < Pairs; j += 2) {
        const auto b = square_of<true>(right, 8 * j, k);
#pragma unroll
        for (int i = 0; i < height; ++i) {
          Pack<float, 2>& upper = sums[i / 2 * 2][j + i % 2];
          Pack<float, 2>& lower = sums[i / 2 * 2 + 1][j + i % 2];
          Pack<float, 4> four{{upper.at[0], upper.at[1], lower.at[0], lower.at[1]}};
          add_product(T(), four, i < 2 ? first : last, b, i % 2);
          upper = {{four.at[0], four.at[1]}}, lower = {{four.at[2], four.at[3]}};
        }
      }
    }
  }
};

// The online softmax of one row, as one of its lanes sees it. The weights are relative to the largest score so far.
template <class Core> struct OnlineSoftmax {
  using Sum = typename Core::Sum;

  // Turns the next scores into weights, and lets the totals of the earlier ones fade.
  template <int Scores, int Totals>
  HELPER void weigh(Pack<Sum, 2> (&scores)[Scores], Pack<Sum, 2> (&totals)[Totals], Sum share) {
    const Sum before = top;
#pragma unroll
    for (int j = 0; j < 2 * Scores; ++j) top = larger(top, scores[j / 2].at[j % 2]);
#pragma unroll
    for (int distance = 1; distance < Core::lanes; distance *= 2) top = larger(top, shuffle(top, distance));
    const Sum shift = top == hidden_score() ? 0 : top;
    const Sum fading = Core::weight(before - shift, 1);
    sum *= fading;
#pragma unroll
    for (int j = 0; j < 2 * Totals; ++j) totals[j / 2].at[j % 2] *= fading;
#pragma unroll
    for (int j = 0; j < 2 * Scores; ++j) {
      Sum& score = scores[j / 2].at[j % 2];
      score = Core::weight(score - shift, share);
      sum += score;
    }
  }

  // Turns the totals into means. A row that is all hidden gives 0 / 0, which is NaN as in any softmax.
  template <int Totals> HELPER void finish(Pack<Sum, 2> (&totals)[Totals]) {
#pragma unroll
    for (int distance = 1; distance < Core::lanes; distance *= 2) sum += shuffle(sum, distance);
    const Sum inverse = 1 / sum;
#pragma unroll
    for (int j = 0; j < 2 * Totals; ++j) totals[j / 2].at[j % 2] *= inverse;
  }

  Sum top = hidden_score();
  Sum sum = 0;  // of this lane's weights
};

template <class Function> constexpr bool is_given = true;
template <> constexpr bool is_given<decltype(nullptr)> = false;

// A block keeps its queries, and goes through `length` keys and values, `Keys` at a time. Each of the two is fetched
// while the other is multiplied. With a `Width` of 0 there are no queries and keys, and `score` needs no products.
// `hidden` is null, or says of a pair of scores whether they are minus infinity whatever their products are.
// All weights are divided by `headroom`, a power of two.
template <class Core, int Keys, int Width, int Columns, bool QueriesAlongDepth, bool KeysAlongDepth,
          bool ValuesAlongDepth, class ReadQueries, class ReadKeys, class ReadValues, class Score, class Hidden,
          class Finish>
HELPER void attend(ReadQueries queries, ReadKeys keys, ReadValues values, Score score, Hidden hidden, Finish finish,
                   Index row_tiles, Index column_tiles, Index length, Index headroom) {
  using Sum = typename Core::Sum;
  using QueryPanel = typename Core::template Panel<Core::rows, Width == 0 ? 16 : Width, QueriesAlongDepth>;
  using KeyPanel = typename Core::template Panel<Keys, QueryPanel::depth, KeysAlongDepth>;
  using ValuePanel = typename Core::template Panel<Columns, Keys, ValuesAlongDepth>;
  constexpr int height = Core::height, lanes = Core::lanes;
  __shared__ QueryPanel query_panel;
  __shared__ KeyPanel key_panel;
  __shared__ ValuePanel value_panel;
  Share<KeyPanel, Core::threads> next_keys;
  Share<ValuePanel, Core::threads> next_values;

  // Neighbouring blocks share their keys and values. The last rows start first, as a causal mask leaves them the most.
  const Index row = (row_tiles - 1 - rest(blockIdx.x, row_tiles)) * Core::rows;
  const Index column = rest(over(blockIdx.x, row_tiles), column_tiles) * Columns;
  const Index batch = over(over(blockIdx.x, row_tiles), column_tiles);
  const int lane = threadIdx.x % lanes;
  const Sum share = 1 / Sum(headroom);

  // Tiles that add nothing are dropped from both ends. A weight of 0 does not get rid of a value that is not finite.
  Index begin = 0, end = over(length + Keys - 1, Keys) * Keys;
  if constexpr (is_given<Hidden>) {
    const auto adds_nothing = [&](Index key) {
      next_values.fetch(values, batch, column, key);
      bool nothing = true;
#pragma unroll
      for (int i = 0; i < height; ++i) {
#pragma unroll
        for (int j = 0; j < Keys / 2 / lanes; ++j)
          nothing &= hidden(batch, row + Core::row(i), over(key, 2) + j * lanes + lane);
      }
#pragma unroll
      for (int i = 0; i < next_values.count; ++i) nothing &= !next_values.has(i) || Core::is_finite(next_values.held[i]);
      return __syncthreads_and(nothing);
    };
    while (end > Keys && adds_nothing(end - Keys)) end -= Keys;
    while (begin + Keys < end && adds_nothing(begin)) begin += Keys;
  }

  if constexpr (Width > 0) {
    Share<QueryPanel, Core::threads> own;
    own.fetch(queries, batch, row, 0);
    own.publish(query_panel);
    next_keys.fetch(keys, batch, begin, 0);
  }
  OnlineSoftmax<Core> softmax[height];
  Pack<Sum, 2> totals[height][Columns / 2 / lanes] = {};
#pragma unroll 1
  for (Index key = begin; key < end; key += Keys) {
    if constexpr (Width > 0) next_keys.publish(key_panel);
    __syncthreads();
    next_values.fetch(values, batch, column, key);
    Pack<Sum, 2> scores[height][Keys / 2 / lanes] = {};
    if constexpr (Width > 0) Core::add(scores, query_panel, key_panel);
#pragma unroll
    for (int i = 0; i < height; ++i) {
#pragma unroll
      for (int j = 0; j < Keys / 2 / lanes; ++j)
        scores[i][j] = score(batch, row + Core::row(i), over(key, 2) + j * lanes + lane, scores[i][j]);
      softmax[i].weigh(scores[i], totals[i], share);
    }
    const auto& weights = Core::as_operand(scores);
    next_values.publish(value_panel);
    __syncthreads();
    if constexpr (Width > 0) {
      if (key + Keys < end) next_keys.fetch(keys, batch, key + Keys, 0);
    }
    Core::add(totals, weights, value_panel);
  }
#pragma unroll
  for (int i = 0; i < height; ++i) {
    softmax[i].finish(totals[i]);
#pragma unroll
    for (int j = 0; j < Columns / 2 / lanes; ++j)
      finish(batch, 0, row + Core::row(i), over(column, 2) + j * lanes + lane, totals[i][j]);
  }
}
)cuda";

}  // namespace pleat::PLEAT_DETAIL::gpu
