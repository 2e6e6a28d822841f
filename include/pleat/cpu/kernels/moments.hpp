// The innermost loops of a variance of a few taps, which take S and Q (scalar/moments.hpp) in one sweep. They are those
// of an aggregate, with a line in each lane.
//
// Distances are measured from a centre, which is the mean of a sample of the terms. Their squares then add up to at
// most Q times the terms for each one sampled, so little cancels when their mean's share is taken off.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/cpu/kernels/panels.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/squares.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::PLEAT_DETAIL {

/// A term is an element, or if `OfGroups`, a group's pivot and its two parts: Q, and the mean's distance from that
/// pivot. Where a `float` cannot hold Q, the part is minus its root. The last level gives only Q, as a `double`.
template <class T, bool OfGroups, bool IsLast>
class MomentSweep {
 public:
  using Result = std::conditional_t<IsLast, double, T>;
  static constexpr auto inputs = Repeated<T, (OfGroups ? 3 : 1)>::dtypes;

  /// The block has the constants of the stage of Q that it stands for.
  static void run(const Block& block) {
    const auto is_adjacent = [](const Block::Input& input) { return input.row_step == sizeof(T); };
    const bool is_direct = block.rows >= lanes && block.output_row_step == sizeof(Result) &&
                           std::all_of(block.inputs.begin(), block.inputs.begin() + output, is_adjacent);
    is_direct ? side_by_side(block) : through_panels(block);
  }

 private:
  enum Array : int { pivots, own_squares, own_distances };
  static constexpr int output = inputs.size();
  using Strips = std::array<Strip, output + 1>;

  /// The sample is the first of up to so many terms, and every fourth of more. A `float` is then off by under 6e-6.
  static constexpr int64_t most_around_first = 11;
  /// The vectors that are summed at once, which hides the latency of each.
  static constexpr int together = vector_registers / 2 / sizeof(T);

  template <class C>
  struct Constants {
    explicit Constants(const Block& block)
        : taps(block.taps),
          share(1 / static_cast<C>(taps)),
          scale(from_word<T>(block.constants[MomentCounts::scale_slot])),
          group(OfGroups ? from_word<T>(block.constants[MomentCounts::group_slot]) : 1) {}

    int64_t taps;
    C share;
    C scale;
    C group;
  };

  template <class C>
  struct Sums {
    Value<C, Simd> shift;  // minus the centre
    Value<C, Simd> distances;
    Value<C, Simd> squares;
    Value<C, Simd> within;  // the groups' own Q
    op::Batch<float> seen;  // the bits of all distances
  };

  /// Gives `side_by_side` a block of one vector of lines at a time.
  static void through_panels(const Block& block) {
    const int64_t lines = std::min<int64_t>(block.rows, lanes);
    std::array<Panel, output + 1> panels;
    Block vector = block;
    vector.rows = lanes;
    vector.planes = 1;
    for (int64_t plane = 0; plane < block.planes; ++plane) {
      for (int i = 0; i < output; ++i) {
        panels[i].point_at(block.input_at(i, plane, 0), block.inputs[i].row_step, block.inputs[i].column_step,
                           inputs[i], lanes);
      }
      panels[output].point_at(block.output_at(plane, 0), block.output_row_step, block.part_step, dtype_of<Result>,
                              lanes);
      for (int64_t next = 0; next < block.rows; next += lanes) {
        const int64_t first = std::min(next, block.rows - lines);
        for (int i = 0; i < output; ++i) {
          const Strip strip = panels[i].read(first, lines, {0, block.taps});
          vector.inputs[i] = {strip.data, sizeof(T), strip.step};
        }
        const Strip parts = panels[output].strip(first, lines, {0, block.parts});
        vector.output = parts.data;
        vector.part_step = parts.step;
        side_by_side(vector);
        panels[output].write(first, lines, {0, block.parts});
      }
    }
  }

  PLEAT_INLINE static Strips strips_of(const Block& block, int64_t plane) {
    Strips strips;
    PLEAT_UNROLL
    for (int i = 0; i < output; ++i)
      strips[i] = {const_cast<std::byte*>(block.input_at(i, plane, 0)), block.inputs[i].column_step};
    strips[output] = {block.output_at(plane, 0), block.part_step};
    return strips;
  }

  [[gnu::flatten, gnu::noinline]] static void side_by_side(const Block& block) {
    const Constants<T> constants(block);
    Prefetcher prefetcher;
    const int64_t last = block.rows - lanes;
    for (int64_t plane = 0; plane < block.planes; ++plane) {
      const Strips strips = strips_of(block, plane);
      const auto store = [&](int64_t line, const auto& squares,
                             [[maybe_unused]] const auto& distance) PLEAT_INLINE_LAMBDA {
        // A NaN may have a sign too.
        Abreast::store<Result>(place<Result>(strips[output], line, 0), IsLast ? squares : squares.abs());
        if constexpr (!IsLast) Abreast::store<Result>(place<Result>(strips[output], line, 1), distance);
      };
      const auto round = [&]<size_t Count>(std::array<int64_t, Count> lines, int64_t first) PLEAT_INLINE_LAMBDA {
        PLEAT_UNROLL
        for (int64_t& line : lines) line = std::min(std::exchange(first, first + lanes), last);
        prefetcher.step(constants.taps * int64_t{Count} * (2 + output));
        [[maybe_unused]] const auto lost = sum(strips, lines, constants, store);
        if constexpr (std::is_same_v<T, float>) {
          if (xsimd::any(lost)) [[unlikely]]
            mend(block, plane, lines[0], lines.back());
        }
        return first;
      };
      int64_t first = 0;
      while (2 * (block.rows - first) > int64_t{together} * lanes)
        first = round(std::array<int64_t, together>{}, first);
      while (first < block.rows) first = round(std::array<int64_t, 1>{}, first);
    }
  }

  /// Sums again in `double`, for just those lines that have left the range of `float`.
  [[gnu::flatten, gnu::noinline]] static void mend(const Block& block, int64_t plane, int64_t begin, int64_t last) {
    const Strips strips = strips_of(block, plane);
    for (int64_t next = begin; next < last + lanes; next += lanes) {
      const int64_t first = std::min(next, last);
      const auto lost = sum(strips, std::array{first}, Constants<float>(block), [](const auto&...) {});
      const Value<float, Simd> is_lost(std::in_place, {select(lost, op::Batch<float>(1), op::Batch<float>(0))});
      const auto replace = [&](int part, const Value<Result, Simd>& right) {
        std::byte* const at = place<Result>(strips[output], first, part);
        Abreast::store<Result>(at, where(is_lost != 0, right, Abreast::load<Result>(at)));
      };
      sum(strips, std::array{first}, Constants<double>(block),
          [&](int64_t /*line*/, const auto& squares, [[maybe_unused]] const auto& distance) {
            replace(0, IsLast ? squares : 0 - squares.sqrt());
            if constexpr (!IsLast) replace(1, distance);
          });
    }
  }

  /// Gives `use` the first of the `lines` of each vector, its Q, and its mean's distance from the pivot. In `float`,
  /// it returns the lanes in which any of those has left the range.
  template <size_t Count, class C>
  PLEAT_INLINE static auto sum(const Strips& strips, const std::array<int64_t, Count>& lines,
                               const Constants<C>& constants, const auto& use) {
    using V = Value<C, Simd>;
    constexpr bool in_float = std::is_same_v<C, float>;
    const auto fma = [](const V& a, const V& b, const V& c)
                         PLEAT_INLINE_LAMBDA { return compute<op::MulAdd, C>(a, b, c); };
    const auto input = [&](Array array, size_t vector, int64_t tap) PLEAT_INLINE_LAMBDA {
      return V(Abreast::load<T>(place<T>(strips[array], lines[vector], tap)));
    };
    const auto term = [&](size_t vector, int64_t tap, const V& shift) PLEAT_INLINE_LAMBDA {
      const V distance = fma(input(pivots, vector, tap), constants.scale, shift);
      if constexpr (OfGroups) return distance + input(own_distances, vector, tap);
      return distance;
    };

    const op::Batch<float> zero(0);
    op::Batch<float> signs = zero;  // of the groups' parts for Q
    std::array<Sums<C>, Count> all;
    const auto add = [&](int64_t tap) PLEAT_INLINE_LAMBDA {
      PLEAT_UNROLL
      for (size_t vector = 0; vector < Count; ++vector) {
        auto& [shift, distances, squares, within, seen] = all[vector];
        const V distance = term(vector, tap, shift);
        distances += distance;
        squares = fma(distance, distance, squares);
        if constexpr (in_float) seen |= distance.raw.part[0];
        if constexpr (OfGroups) {
          const V own = input(own_squares, vector, tap);
          within += std::is_same_v<C, T> ? own : where(own < 0, own * own, own);
          if constexpr (in_float) signs |= own.raw.part[0];
        }
      }
    };
    PLEAT_UNROLL
    for (size_t vector = 0; vector < Count; ++vector) all[vector] = {-term(vector, 0, 0), 0, 0, 0, zero};
    const bool samples = constants.taps > most_around_first;
    for (int64_t tap = 4; samples && tap < constants.taps; tap += 4) {
      const C weight = -4 / static_cast<C>(tap + 4);
      PLEAT_UNROLL
      for (size_t vector = 0; vector < Count; ++vector)
        all[vector].shift = fma(term(vector, tap, all[vector].shift), weight, all[vector].shift);
    }
    if (OfGroups || samples) add(0);
    int64_t tap = 1;
    do add(tap);
    while (++tap < constants.taps);

    auto lost = has_sign_bit(signs);
    PLEAT_UNROLL
    for (size_t vector = 0; vector < Count; ++vector) {
      const auto& [shift, distances, squares, within, seen] = all[vector];
      const V mean = distances * constants.share;
      V between = fma(-mean, distances, squares);
      if constexpr (in_float) {
        const auto total = (OfGroups ? fma(squares, constants.group, within) : squares).raw.part[0];
        // A total of 0 is right if all its terms are 0.
        lost = lost | (has_left_range(total) & !((seen | total) == zero));
      } else {
        // Squares that have overflowed stay infinite, unless an element is. Those that have underflowed may be too few.
        between = where(squares == inf, fma(distances, 0, squares), between.clamp_min(0));
      }
      use(lines[vector], OfGroups ? fma(between, constants.group, within) : between,
          mean - fma(input(pivots, vector, 0), constants.scale, shift));
    }
    return lost;
  }

  PLEAT_INLINE static auto has_sign_bit(op::Batch<float> bits) {
    return xsimd::copysign(op::Batch<float>(1), bits) < op::Batch<float>(0);
  }

  template <class U>
  PLEAT_INLINE static std::byte* place(const Strip& strip, int64_t line, int64_t tap) {
    return strip.at(tap) + line * int64_t{sizeof(U)};
  }
};

template <class T, bool OfGroups, bool IsLast, class Sweep = MomentSweep<T, OfGroups, IsLast>>
inline constexpr Kernel moment_sweep_kernel{.run = &Sweep::run,
                                            .width = lanes,
                                            .result = dtype_of<typename Sweep::Result>,
                                            .inputs = Sweep::inputs,
                                            .tokens = {},
                                            .cost = OfGroups ? 8 : 4,
                                            .takes_planes = true};

}  // namespace pleat::PLEAT_DETAIL
