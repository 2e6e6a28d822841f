// A formula is the arithmetic of one stage, as a type. It has no shape or rank, so equal arithmetic shares one kernel.
//
// `evaluate<I, C>(source)` numbers its inputs from `I` and its constants from `C`, left to right, and asks `source`
// for them. An operation with a state, which is a user's function, takes a constant before those of its operands.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <pleat/core/element.hpp>
#include <pleat/scalar/value.hpp>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// A constant's bits: a number of any compute type, or the address of a user's function.
using Word = uint64_t;

template <class T>
Word to_word(T value) {
  Word word = 0;
  std::memcpy(&word, &value, sizeof(T));  // NOLINT(bugprone-sizeof-expression): `T` may be a pointer
  return word;
}

template <class T>
PLEAT_INLINE T from_word(Word word) {
  T value;
  std::memcpy(static_cast<void*>(&value), &word, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

/// One entry of a formula in prefix order, for people and the planner to read.
struct Token {
  const char* name;
  int arity;
  DType type{};  // of a leaf, or in which an operation meets its operands
  DType result{};
  bool has_state = false;   // whether an operation takes a constant of its own
  bool divides = false;     // whether it is a division of integers
  bool is_linear = false;   // whether it is a gradient, and so linear in its first operand
  bool keeps_zero = false;  // whether it is a gradient that is 0 where its first operand is, if the others are finite
};

constexpr int count_constants(std::span<const Token> tokens) {
  return static_cast<int>(std::count_if(tokens.begin(), tokens.end(), [](const Token& each) {
    return each.has_state || std::string_view(each.name) == "c";
  }));
}

template <class T, size_t... Sizes>
constexpr auto concatenate(const std::array<T, Sizes>&... arrays) {
  std::array<T, (Sizes + ... + 0)> result{};
  [[maybe_unused]] auto next = result.begin();
  ((next = std::copy(arrays.begin(), arrays.end(), next)), ...);
  return result;
}

template <class T>
struct Input {
  using value_type = T;
  static constexpr std::array<DType, 1> inputs{dtype_of<T>};
  static constexpr std::array<Token, 1> tokens{{{"x", 0, dtype_of<T>, dtype_of<T>}}};
  static constexpr int constants = 0;
  static constexpr int cost = 1;

  template <int I, int C>
  PLEAT_INLINE static auto evaluate(const auto& source) {
    return source.template input<T, I>();
  }
};

template <class T>
struct Constant {
  using value_type = T;
  static constexpr std::array<DType, 0> inputs{};
  static constexpr std::array<Token, 1> tokens{{{"c", 0, dtype_of<T>, dtype_of<T>}}};
  static constexpr int constants = 1;
  static constexpr int cost = 0;

  template <int I, int C>
  PLEAT_INLINE static auto evaluate(const auto& source) {
    return source.template constant<T, C>();
  }
};

/// A user's function as an operation that gives an `R`.
template <class F, class R, bool PerElement, bool MayThrow>
struct Custom : Operation {
  using Function = F;
  static constexpr bool per_element = PerElement;
  static constexpr bool may_throw = MayThrow;
  template <class T>
  using Result = R;
  static constexpr const char* name = "lambda";
  static constexpr int cost = 16;
};

/// An operation whose static function `of` is written as a generic lambda would be. Its operands keep their types.
struct Composite : Operation {};

template <class Op>
concept Stateful = requires {
  typename Op::Function;
};

/// Applies `Op` to values. If it is a user's function, constant number `C` holds that.
template <class Op, class T, int C, class... Ts, class Machine>
PLEAT_INLINE auto call(const auto& source, const Value<Ts, Machine>&... values) {
  if constexpr (Stateful<Op>) {
    using Result = Value<typename Op::template Result<T>, Machine>;
    return Result(source.template function<typename Op::Function, C>()(values...));
  } else if constexpr (std::derived_from<Op, Composite>) {
    return Op::of(values...);
  } else {
    return compute<Op, T>(values...);
  }
}

template <class Op, class T, class... Operands>
struct Apply {
  using value_type = typename Op::template Result<T>;
  static constexpr auto inputs = concatenate(Operands::inputs...);
  static constexpr Token own{Op::name,
                             sizeof...(Operands),
                             dtype_of<std::conditional_t<Op::per_element, value_type, T>>,
                             dtype_of<value_type>,
                             Stateful<Op>,
                             (Op::divides && Integral<T>)};
  static constexpr auto tokens = concatenate(std::array{own}, Operands::tokens...);
  static constexpr int constants = (Operands::constants + ... + int{Stateful<Op>});
  static constexpr int cost = (Operands::cost + ... + Op::cost);

  template <int I, int C>
  PLEAT_INLINE static auto evaluate(const auto& source) {
    return evaluate<Op, I, C>(source, std::index_sequence_for<Operands...>{});
  }

  /// The same with another operation at the root, which takes `last` too.
  template <class Other, int I, int C>
  PLEAT_INLINE static auto evaluate_with(const auto& source, const auto& last) {
    return evaluate<Other, I, C>(source, std::index_sequence_for<Operands...>{}, last);
  }

  static constexpr int sum_before(size_t position, std::array<int, sizeof...(Operands)> counts) {
    int sum = 0;
    for (size_t i = 0; i < position; ++i) sum += counts[i];
    return sum;
  }
  template <size_t Position>
  static constexpr int inputs_before = sum_before(Position, {int{Operands::inputs.size()}...});
  template <size_t Position>
  static constexpr int constants_before = sum_before(Position, {Operands::constants...}) + int{Stateful<Op>};

 private:
  template <class Root, int I, int C, size_t... P>
  PLEAT_INLINE static auto evaluate(const auto& source, std::index_sequence<P...> /*positions*/, const auto&... last) {
    return call<Root, T, C>(
        source, Operands::template evaluate<I + inputs_before<P>, C + constants_before<P>>(source)..., last...);
  }
};

template <class Formula>
inline constexpr bool is_real_product = false;
template <class Op, std::floating_point T, class... Operands>
inline constexpr bool is_real_product<Apply<Op, T, Operands...>> =
    std::is_same_v<Op, op::Mul> || std::is_same_v<Op, op::Square>;

/// One step of a reduction by `Op`, whose function is constant number 1. The formula's constants start at `C`.
/// This is the one place where a product that the user wrote is not rounded on its own.
template <class Op, class Formula, int C, class T, class Machine>
PLEAT_INLINE Value<T, Machine> accumulate(const auto& source, const Value<T, Machine>& total) {
  if constexpr (std::derived_from<Op, op::Add> && is_real_product<Formula>) {
    return Formula::template evaluate_with<op::MulAdd, 0, C>(source, total);
  } else {
    return call<Op, T, 1>(source, total, Formula::template evaluate<0, C>(source));
  }
}

}  // namespace pleat::PLEAT_DETAIL
