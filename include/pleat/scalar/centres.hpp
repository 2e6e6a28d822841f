// The reducers of means and moments, which merge as Chan, Golub and LeVeque describe. They run in `double`.
//
// A mean is never rounded. It stays a pivot, which is one of the elements, and a distance from that. Differences of
// nearby numbers are exact, so an offset in the data costs no accuracy, and constant data gives exactly 0.
#pragma once

#include <pleat/scalar/reducer.hpp>
#include <tuple>

namespace pleat::PLEAT_DETAIL {

namespace op {

/// 1 for a number and 0 for NaN. Unlike a `bool`, it keeps the width of its operand, and so needs no conversion.
struct IsNumber : Operation {
  PLEAT_APPLY("is_number", V x) { return Eq::apply<T>(x, x); }
};

}  // namespace op

/// Of the elements that are not NaN: their sum and their count.
template <class T>
struct SumOfNumbers : Reducer<Types<T>, Repeated<double, 2>> {
  PLEAT_INLINE static auto lift(const auto& element) {
    const auto x = cast<double>(std::get<0>(element));
    const auto count = compute<op::IsNumber, double>(x);
    return std::array{compute<op::Where, double>(count, x, decltype(x)(0)), count};
  }

  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    return std::array{before[0] + after[0], before[1] + after[1]};
  }
};

template <class V>
struct Centre {
  V pivot;
  V distance;

  /// How far the mean of a later run is from this one.
  PLEAT_INLINE V gap_to(const Centre& later) const { return (later.pivot - pivot) + (later.distance - distance); }
};

template <class V>
Centre(V, V) -> Centre<V>;

/// Of the elements that are not NaN: their squared deviations, their count, and their centre.
template <class T>
struct MomentsOfNumbers : Reducer<Types<T>, Repeated<double, 4>> {
  static constexpr int cost = 24;

  PLEAT_INLINE static auto lift(const auto& element) {
    const auto [number, count] = SumOfNumbers<T>::lift(element);
    return std::array{number * 0, count, number, decltype(number)(0)};
  }

  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    const auto& [squares, count, own_pivot, distance] = before;
    const auto& [later_squares, later_count, later_pivot, later_distance] = after;
    const auto pivot = compute<op::Where, double>(count, own_pivot, later_pivot);
    const auto gap = Centre{pivot, distance}.gap_to({later_pivot, later_distance});
    const auto move = gap * (later_count / (count + later_count).clamp_min(1));
    return std::array{squares + (later_squares + move * count * gap), count + later_count, pivot, distance + move};
  }
};

/// Of pairs: the products of their deviations, the squared deviations of each, the centre of each, and their count.
template <class T>
struct CoMoments : Reducer<Types<T, T>, Repeated<double, 8>> {
  static constexpr int cost = 40;

  PLEAT_INLINE static auto lift(const auto& element) {
    const auto x = cast<double>(std::get<0>(element));
    const auto y = cast<double>(std::get<1>(element));
    const decltype(x) zero(0);
    return std::array{x * 0 * y, zero, zero, x, zero, y, zero, decltype(x)(1)};
  }

  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    const auto& [xy, xx, yy, x, dx, y, dy, count] = before;
    const auto& [later_xy, later_xx, later_yy, later_x, later_dx, later_y, later_dy, later_count] = after;
    const auto gap_x = Centre{x, dx}.gap_to({later_x, later_dx});
    const auto gap_y = Centre{y, dy}.gap_to({later_y, later_dy});
    const auto share = later_count / (count + later_count);
    const auto weight = share * count;
    return std::array{xy + (later_xy + gap_x * weight * gap_y),
                      xx + (later_xx + gap_x * weight * gap_x),
                      yy + (later_yy + gap_y * weight * gap_y),
                      x,
                      dx + gap_x * share,
                      y,
                      dy + gap_y * share,
                      count + later_count};
  }
};

}  // namespace pleat::PLEAT_DETAIL
