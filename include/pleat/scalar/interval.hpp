// Interval arithmetic: bounds on the value of a formula, given bounds on its inputs. It knows the operations that masks
// and the arithmetic of pixels are made of, and gives up on all others.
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

namespace pleat::PLEAT_DETAIL {

/// The numbers from `low` to `high`. With NaN at its ends, as by default, it is anything at all, and may be NaN.
struct Interval {
  double low = std::numeric_limits<double>::quiet_NaN();
  double high = low;

  bool is_known() const { return low <= high; }
  bool is(double number) const { return low == number && high == number; }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  bool excludes_zero() const { return low > 0 || high < 0; }
  bool contains(Interval other) const { return low <= other.low && other.high <= high; }
  double magnitude() const { return std::max(-low, high); }
};

/// Below this, an exponential is 0 in every type.
inline constexpr double vanishing_exponent = -1000;

inline Interval hull(Interval a, Interval b) {
  return a.is_known() && b.is_known() ? Interval{std::min(a.low, b.low), std::max(a.high, b.high)} : Interval{};
}

inline Interval truth_between(bool surely, bool surely_not) { return {surely ? 1.0 : 0.0, surely_not ? 0.0 : 1.0}; }

/// All that an element of this type can be.
inline Interval range_of(DType type) {
  if (is_floating(type)) return {};
  const auto half = static_cast<double>(uint64_t{1} << (8 * size_of(type) - 1));
  if (type == DType::uint8 || type == DType::uint16) return {0, 2 * half - 1};
  return type == DType::boolean ? Interval{0, 1} : Interval{-half, half - 1};
}

/// Rounding keeps the order of numbers, so it only has to round the ends. Wrapping does not.
inline Interval converted(Interval x, DType type) {
  if (type == DType::boolean) return truth_between(x.excludes_zero(), x.is(0));
  if (type == DType::float64) return x;
  if (type == DType::float32) return {static_cast<float>(x.low), static_cast<float>(x.high)};
  const bool fits = range_of(type).contains(x) && x.magnitude() < 0x1p53;
  return fits ? Interval{std::trunc(x.low), std::trunc(x.high)} : range_of(type);
}

/// The bounds of a function that has its extremes at the corners.
inline Interval at_corners(Interval a, Interval b, const auto& function) {
  const auto edge = [&](double x) { return hull(Interval{function(x, b.low)}, Interval{function(x, b.high)}); };
  return hull(edge(a.low), edge(a.high));
}

/// The bounds of the operations that only integers have here.
inline Interval integer_bounds_of(std::string_view name, Interval a, Interval b) {
  const auto floor_of = [](double x, double y) { return std::floor(x / y); };
  if (name == "floor_divide" && b.low > 0) return at_corners(a, b, floor_of);
  if (name == "trunc_divide" && b.low > 0) return at_corners(a, b, std::divides());
  if (name == "remainder" && b.low > 0) return {0, b.high - 1};
  if (name == "fmod" && b.low > 0) return {a.low < 0 ? 1 - b.high : 0, b.high - 1};
  if (name.ends_with("shift") && Interval{0, 31}.contains(b)) {
    const Interval scale{std::exp2(b.low), std::exp2(b.high)};
    return name == "bitwise_left_shift" ? at_corners(a, scale, std::multiplies()) : at_corners(a, scale, floor_of);
  }
  if (name == "bitwise_and" && (a.low >= 0 || b.low >= 0))
    return {0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
  if ((name == "bitwise_or" || name == "bitwise_xor") && a.low >= 0 && b.low >= 0) return {0, a.high + b.high};
  if (name == "maximum") return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (name == "minimum") return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (name == "relu") return {std::max(a.low, 0.0), std::max(a.high, 0.0)};
  if (name == "square") return {0, a.magnitude() * a.magnitude()};
  if (name == "sign") return {-1, 1};
  return {};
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
  if (name == "clamp") return hull(hull(a, b), c);
  if (name == "neg") return {-a.high, -a.low};
  if (name == "abs" && a.is_known()) return {std::max({a.low, -a.high, 0.0}), a.magnitude()};
  if (name == "exp" && a.high < vanishing_exponent) return {0};
  if (name == "tanh" && a.is_known()) return {-2, 2};
  const bool are_whole = kind_of(type) == 1 && a.magnitude() < 0x1p53 && b.magnitude() < 0x1p53;
  return are_whole ? integer_bounds_of(name, a, b) : Interval{};
}

inline Interval bounds_of(Word constant, DType type) {
  if (type == DType::float64) return {from_word<double>(constant)};
  if (type == DType::int64) return converted({static_cast<double>(from_word<int64_t>(constant))}, type);
  return {is_floating(type) ? from_word<float>(constant) : static_cast<double>(from_word<int32_t>(constant))};
}

/// Follows the terms of a formula from `token` on, with bounds on its inputs.
struct TermWalk {
  const Token* token;
  const Interval* input;
  const Word* constant;

  /// The bounds of the next term. `convert` takes an operand's from its own type to that of its operation, and `apply`
  /// takes the token and the operands of an operation.
  Interval next(const auto& convert, const auto& apply) {
    const Token own = *token++;
    const std::string_view name = own.name;
    if (name == "x") return *input++;
    if (name == "c") return bounds_of(*constant++, own.type);
    if (own.has_state) ++constant;
    std::array<Interval, 3> operands{{{0}, {0}, {0}}};
    for (int i = 0; i < own.arity; ++i) {
      // A constant may lie beyond the type that it is compared in.
      const DType type = token->result;
      const Interval operand = next(convert, apply);
      const Interval met = type == own.type ? operand : convert(operand, type, own.type);
      operands[std::min(i, 2)] = i > 2 ? hull(operands[2], met) : met;
    }
    return apply(own, operands);
  }
};

inline Interval bounds_of(const Token* tokens, const Interval* inputs, const Word* constants) {
  const auto convert = [](Interval value, DType /*from*/, DType to) { return converted(value, to); };
  const auto apply = [](const Token& own, const std::array<Interval, 3>& operands) {
    if (own.keeps_zero && operands[0].is(0) && operands[1].is_finite() && operands[2].is_finite()) return Interval{0};
    const Interval result = bounds_of(own.name, own.type, operands);
    return result.is_known() ? converted(result, own.type) : result;
  };
  return TermWalk{tokens, inputs, constants}.next(convert, apply);
}

}  // namespace pleat::PLEAT_DETAIL
