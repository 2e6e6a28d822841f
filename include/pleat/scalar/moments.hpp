// The formulas by which a variance is made from those of groups of its elements.
//
// A group is summed around its first element, its pivot. Differences of nearby numbers are exact, so an offset in the
// data costs no accuracy, and no mean has to be rounded on the way.
#pragma once

#include <pleat/scalar/formula.hpp>

namespace pleat::detail {
namespace op {

/// A sum of one of the formulas below. Their second input is the centre, which is the same for all terms.
struct SumAround : Sum {};

struct MoveSum : Composite {
  static constexpr const char* name = "move_sum";
  PLEAT_INLINE static auto of(auto distance, auto sum, auto count) { return sum + count * distance; }
};

struct MoveSquares : Composite {
  static constexpr const char* name = "move_squares";
  static constexpr int cost = 3;
  PLEAT_INLINE static auto of(auto distance, auto sum, auto squares, auto count) {
    return squares + distance * (sum + sum + count * distance);
  }
};

}  // namespace op

template <class T>
using Distance = Apply<op::Sub, T, Input<T>, Input<T>>;
template <class T>
using SquaredDistance = Apply<op::Square, T, Distance<T>>;

// The same two for a whole group, from its pivot, its own sums around that, and its size.
template <class T>
using GroupDistance = Apply<op::MoveSum, T, Distance<T>, Input<T>, Constant<T>>;
template <class T>
using GroupSquaredDistance = Apply<op::MoveSquares, T, Distance<T>, Input<T>, Input<T>, Constant<T>>;

}  // namespace pleat::detail
