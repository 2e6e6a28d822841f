// The formulas of a variance. It takes two sums over the same elements:
//
//   S = sum(x - pivot)              The pivot is one of the elements, or near their mean.
//   Q = sum((x - pivot - S / n)^2)
//
// Differences of nearby numbers are exact, so an offset in the data costs no accuracy, and constant data gives exactly
// 0. The mean is never rounded: it stays a pivot and a distance from that. Distances are scaled by a power of two so
// that S cannot overflow, and Q is a `double`, which holds the square of any `float`.
//
// Overlapping windows share the S and Q of groups of their elements, each around its first one.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <pleat/scalar/formula.hpp>

namespace pleat::PLEAT_DETAIL {
namespace op {

/// A sum of a `WideSquare`. The CPU may add up a few squares in `float`, if they stay in its range.
struct SumOfSquares : Sum {};

/// A sum of one of the four formulas of moments below.
struct SumAround : SumOfSquares {};

/// `(x - pivot) * scale`, for a power of two. It does not overflow where the difference would.
struct ScaledDistance : Operation {
  PLEAT_APPLY("distance", V x, V pivot, V scale) { return fma(x, scale, -(pivot * scale)); }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, Unused, V scale) { return g * scale; }
};

/// The root of a `double`, as a `float`. The CPU takes it after the conversion, which is three times as fast, unless
/// that has left the range.
struct NarrowRoot : Composite {
  template <class>
  using Result = float;
  static constexpr const char* name = "sqrt";
  static constexpr int cost = Real::cost;

  template <class Machine>
  PLEAT_INLINE static auto of(const Value<double, Machine>& x) {
    if constexpr (std::is_same_v<Machine, Simd>) {
      const Value<float, Simd> narrow = cast<float>(x);
      const auto fits = is_positive_and_normal(narrow.raw.part[0]);
      if (xsimd::all(fits)) [[likely]]
        return narrow.sqrt();
      return Value<float, Simd>(
          std::in_place, Pack<float>{select(fits, narrow.sqrt().raw.part[0], cast<float>(x.sqrt()).raw.part[0])});
    } else {
      return cast<float>(x.sqrt());
    }
  }
};

}  // namespace op

/// The scale of the distances among `count` elements.
inline double distance_scale(int64_t count) { return 0.5 / static_cast<double>(std::bit_ceil<uint64_t>(count)); }

template <class Term>
using WideSquare = Apply<op::Square, double, Term>;

/// The square of a `Distance` less its share of their sum, which is one more input.
template <class Distance, class T = typename Distance::value_type>
using SquaredDeviation = WideSquare<Apply<op::Sub, T, Distance, Apply<op::Mul, T, Input<T>, Constant<T>>>>;

// The terms of S and Q. Their inputs are an element, the pivot, and for Q, S.
template <class T>
using ElementDistance = Apply<op::ScaledDistance, T, Input<T>, Input<T>, Constant<T>>;
template <class T>
using ElementSquare = SquaredDeviation<ElementDistance<T>>;

// The same for a whole group. Their inputs are its pivot, the pivot, its S, and for Q, S and its Q.
template <class T>
using GroupDistances = Apply<op::MulAdd, T, ElementDistance<T>, Constant<T>, Input<T>>;
template <class T>
using GroupSquares = Apply<op::MulAdd, double, SquaredDeviation<GroupDistances<T>>, Constant<double>, Input<double>>;

/// Takes apart the formula of a sum of squares.
template <class Formula>
struct SquaresIn {
  using Term = void;
};
template <class Squared>
struct SquaresIn<WideSquare<Squared>> {
  using Term = Squared;
  static constexpr bool of_groups = false;
};
template <class Squared>
struct SquaresIn<Apply<op::MulAdd, double, WideSquare<Squared>, Constant<double>, Input<double>>> {
  using Term = Squared;
  static constexpr bool of_groups = true;
};

/// Whether an input of a sum of moments is the same for all its terms, as the pivot and S are.
template <class Formula>
constexpr bool is_centre(int input) {
  using Term = typename SquaresIn<Formula>::Term;
  if constexpr (std::is_void_v<Term>) {
    return input == 1;
  } else {
    return input == 1 || input == std::ssize(Term::inputs) - 1;
  }
}

/// The elements that one sum of moments stands for.
struct MomentCounts {
  int64_t whole = 0;   // in the variance that it is a part of
  int64_t around = 0;  // in the S that it reads
  int64_t group = 1;   // in each of its terms

  bool operator==(const MomentCounts&) const = default;

  /// The constants of the reduction, and then those of its formula.
  using Constants = std::array<Word, 6>;
  static constexpr int scale_slot = 2;
  static constexpr int group_slot = 3;  // if a term is more than one element

  template <class T>
  Constants constants() const {
    const auto size = static_cast<double>(group);
    const Word scale = to_word(static_cast<T>(distance_scale(whole)));
    const Word share = to_word(static_cast<T>(size / static_cast<double>(around)));
    if (group == 1) return {0, 0, scale, share};
    return {0, 0, scale, to_word(static_cast<T>(size)), share, to_word(1 / size)};
  }
};

}  // namespace pleat::PLEAT_DETAIL
