// Interval arithmetic: bounds on the value of a formula, given bounds on its inputs. It knows the operations that masks
// are made of, and gives up on all others.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <pleat/core/element.hpp>
#include <pleat/scalar/formula.hpp>
#include <string_view>

namespace pleat::detail {

/// The numbers from `low` to `high`. With NaN at its ends, as by default, it is anything at all, and may be NaN.
struct Interval {
  double low = std::numeric_limits<double>::quiet_NaN();
  double high = low;

  bool is_known() const { return low <= high; }
  bool is(double number) const { return low == number && high == number; }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  bool excludes_zero() const { return low > 0 || high < 0; }
  double magnitude() const { return std::max(-low, high); }
};

inline Interval hull(Interval a, Interval b) {
  return a.is_known() && b.is_known() ? Interval{std::min(a.low, b.low), std::max(a.high, b.high)} : Interval{};
}

inline Interval truth_between(bool surely, bool surely_not) { return {surely ? 1.0 : 0.0, surely_not ? 0.0 : 1.0}; }

/// Rounding keeps the order of numbers, so it only has to round the ends. Wrapping does not.
inline Interval converted(Interval x, DType type) {
  if (type == DType::boolean) return truth_between(x.excludes_zero(), x.is(0));
  if (type == DType::float64) return x;
  if (type == DType::float32) return {static_cast<float>(x.low), static_cast<float>(x.high)};
  const double limit = type == DType::int64 ? 0x1p53 : type == DType::int32 ? 0x1p31 : 0;
  return x.magnitude() < limit ? Interval{std::trunc(x.low), std::trunc(x.high)} : Interval{};
}

/// The bounds of a function that has its extremes at the corners.
inline Interval at_corners(Interval a, Interval b, const auto& function) {
  const auto edge = [&](double x) { return hull(Interval{function(x, b.low)}, Interval{function(x, b.high)}); };
  return hull(edge(a.low), edge(a.high));
}

/// The bounds of the operation `name`, before its result is rounded.
inline Interval bounds_of(std::string_view name, DType type, const std::array<Interval, 3>& operands) {
  const auto [a, b, c] = operands;
  const bool differ = a.high < b.low || b.high < a.low;
  const bool equal = a.is(b.low) && a.is(b.high);
  const bool logical = type == DType::boolean;
  if (name == "where") return a.excludes_zero() ? b : a.is(0) ? c : hull(b, c);
  if (name == "lt") return truth_between(a.high < b.low, a.low >= b.high);
  if (name == "le") return truth_between(a.high <= b.low, a.low > b.high);
  if (name == "gt") return truth_between(a.low > b.high, a.high <= b.low);
  if (name == "ge") return truth_between(a.low >= b.high, a.high < b.low);
  if (name == "eq") return truth_between(equal, differ);
  if (name == "ne") return truth_between(differ, equal);
  if (name == "bitwise_and" && logical) return truth_between(a.is(1) && b.is(1), a.is(0) || b.is(0));
  if (name == "bitwise_or" && logical) return truth_between(a.is(1) || b.is(1), a.is(0) && b.is(0));
  if (name == "bitwise_not" && logical) return truth_between(a.is(0), a.is(1));
  if (name == "add") return at_corners(a, b, std::plus());
  if (name == "sub") return at_corners(a, b, std::minus());
  if (name == "mul" && (a.is_finite() || b.excludes_zero()) && (b.is_finite() || a.excludes_zero()))
    return at_corners(a, b, std::multiplies());
  if (name == "div" && b.excludes_zero()) return at_corners(a, b, std::divides());
  if (name == "cast") return a;
  if (name == "neg") return {-a.high, -a.low};
  if (name == "abs" && a.is_known()) return {std::max({a.low, -a.high, 0.0}), a.magnitude()};
  if (name == "tanh" && a.is_known()) return {-2, 2};
  return {};
}

inline Interval bounds_of(Word constant, DType type) {
  if (type == DType::float64) return {from_word<double>(constant)};
  if (type == DType::int64) return converted({static_cast<double>(from_word<int64_t>(constant))}, type);
  return {is_floating(type) ? from_word<float>(constant) : static_cast<double>(from_word<int32_t>(constant))};
}

/// The bounds of the term that begins at `token`. It moves all three past what the term has used.
inline Interval bounds_of(const Token*& token, const Interval*& input, const Word*& constant) {
  const Token own = *token++;
  const std::string_view name = own.name;
  if (name == "x") return *input++;
  if (name == "c") return bounds_of(*constant++, own.type);
  if (own.has_state) ++constant;
  std::array<Interval, 3> operands;
  for (int i = 0; i < own.arity; ++i) operands[std::min(i, 2)] = converted(bounds_of(token, input, constant), own.type);
  const Interval result = bounds_of(name, own.type, operands);
  return result.is_known() ? converted(result, own.type) : result;
}

}  // namespace pleat::detail
