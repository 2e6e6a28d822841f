// Lazy expressions that read no memory. Store one to write to it: `Tensor z = zeros(2, 3);`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <pleat/tensor/tensor.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// `T` if the caller named one, and else `Default`.
template <class T, class Default>
using Chosen = std::conditional_t<std::is_void_v<T>, Default, T>;

template <class Real>
int64_t count_steps(Real start, Real stop, Real step) {
  const auto span = static_cast<long double>(stop) - static_cast<long double>(start);
  const long double steps =
      std::is_integral_v<Real> ? span / step : static_cast<double>(span) / static_cast<double>(step);
  if (step == 0 || !(steps >= 0 && steps <= max_elements)) {
    fail("arange: steps of ", step, " do not lead from ", start, " to ", stop, " within 2^59 elements");
  }
  return static_cast<int64_t>(std::ceil(steps));
}

/// Whether `T` has a finite value for a number, once that is rounded or truncated.
template <class T>
bool is_in_range(long double number) {
  if constexpr (Floating<T>) return std::isfinite(static_cast<Compute<T>>(static_cast<T>(number)));
  return number > lowest<T>() - 1.0L && number < highest<T>() + 1.0L;
}

/// Refuses evenly spaced numbers that `T` cannot hold, or cannot tell apart.
template <class T>
void check_steps(const char* operation, long double first, long double step, int64_t count) {
  if (count == 0 || std::is_same_v<T, bool>) return;
  const long double last = first + step * static_cast<long double>(count - 1);
  const long double largest = std::max(std::abs(first), std::abs(last));
  const bool is_finite = std::isfinite(first) && std::isfinite(last);
  const bool holds = is_finite ? is_in_range<T>(first) && is_in_range<T>(last) : Floating<T>;
  long double gap = 1;
  if constexpr (Floating<T>) {
    int exponent = 0;
    std::frexp(std::nextafter(largest, 0.0L), &exponent);
    gap = std::ldexp(1.0L, exponent - digits_of<T>);
  }
  if (holds && (count == 1 || step == 0 || !(std::abs(step) < gap))) return;
  fail<Error>(operation, ": ", name_of(dtype_of<T>), " cannot hold the steps of ", step, " from ", first, " to ", last,
              std::is_same_v<T, double> ? "" : text("; use ", operation, "<double>"));
}

}  // namespace PLEAT_DETAIL

/// `value` everywhere. Unless `T` is given, the elements are `float`, `int64_t` or `bool`, by the value's kind.
template <class T = void, detail::Scalar S>
auto full(S value, const detail::ListPart auto&... extents) {
  using Element = detail::Chosen<T, std::conditional_t<detail::Reduced16<S>, S, detail::DefaultType<S>>>;
  return detail::filled("full", detail::fitted<Element>("full", value), detail::list_of(extents...));
}

template <class T = float>
auto zeros(const detail::ListPart auto&... extents) {
  return detail::filled("zeros", static_cast<T>(0), detail::list_of(extents...));
}

template <class T = float>
auto ones(const detail::ListPart auto&... extents) {
  return detail::filled("ones", static_cast<T>(1), detail::list_of(extents...));
}

template <class T = void, detail::Scalar S, size_t Rank>
auto full(S value, detail::Braced<Rank> shape) {
  return full<T>(value, detail::to_shape<Rank>(shape));
}

template <class T = float, size_t Rank>
auto zeros(detail::Braced<Rank> shape) {
  return zeros<T>(detail::to_shape<Rank>(shape));
}

template <class T = float, size_t Rank>
auto ones(detail::Braced<Rank> shape) {
  return ones<T>(detail::to_shape<Rank>(shape));
}

/// With the shape, element type and device of `x`.
template <class T = void, Expression E>
auto full_like(const E& x, detail::Scalar auto value) {
  const auto element = detail::fitted<detail::Chosen<T, typename E::value_type>>("full_like", value);
  return detail::filled("full_like", element, x.shape(), detail::placement_of(x));
}

template <class T = void>
auto zeros_like(const Expression auto& x) {
  return full_like<T>(x, 0);
}

template <class T = void>
auto ones_like(const Expression auto& x) {
  return full_like<T>(x, 1);
}

/// From `start` up to, but without, `stop`. Unless `T` is given, integers give `int64_t` and anything else `float`.
template <class T = void, detail::Number Start, detail::Number Stop, detail::Number Step = int>
auto arange(Start start, Stop stop, Step step = 1) {
  constexpr bool real = detail::Floating<Start> || detail::Floating<Stop> || detail::Floating<Step>;
  using Wide = std::conditional_t<real, double, int64_t>;
  auto first = static_cast<Wide>(start);
  auto distance = static_cast<Wide>(step);
  using Element = detail::Chosen<T, detail::DefaultType<Wide>>;
  const int64_t count = detail::count_steps(first, static_cast<Wide>(stop), distance);
  detail::check_steps<Element>("arange", first, distance, count);
  if constexpr (real && detail::Integral<Element>)
    std::tie(first, distance) = std::pair(std::trunc(first), std::trunc(distance));
  return detail::own_stage(detail::as<Element>(detail::as<Wide>(detail::indices(count)) * distance + first));
}

template <class T = void>
auto arange(detail::Number auto stop) {
  return arange<T>(0, stop);
}

/// `steps` evenly spaced values, of which the first is `start` and the last is `stop`.
template <class T = float>
auto linspace(double start, double stop, detail::Integer steps) {
  detail::check_shape("linspace", Shape{steps.value});
  const auto last = static_cast<double>(std::max<int64_t>(steps - 1, 1));
  if constexpr (detail::Integral<T>) {
    std::tie(start, stop) = std::pair(std::trunc(start), std::trunc(stop));
    for (const double end : {start, stop}) detail::fitted<T>("linspace", end);
  }
  const double step = (stop - start) / last;
  if constexpr (detail::Floating<T>) detail::check_steps<T>("linspace", start, step, steps);
  const auto index = cast<double>(detail::indices(detail::later<T>(steps)));
  return detail::own_stage(cast<T>(where(index < last / 2, start + index * step, stop - (last - index) * step)));
}

/// Ones on the main diagonal.
template <class T = float>
auto eye(detail::Integer rows, detail::Integer columns) {
  detail::check_shape("eye", Shape{rows.value, columns.value});
  return cast<T>(detail::indices<1>(detail::later<T>(rows)) == detail::indices(detail::later<T>(columns)));
}

template <class T = float>
auto eye(detail::Integer size) {
  return eye<T>(size, size);
}

}  // namespace pleat
