// The formula for the gradient of one input of a formula. It follows the path from the root down to that input.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <pleat/grad/dual.hpp>
#include <pleat/scalar/formula.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Whether the derivative of `Op` for one operand reads parameter `Which`: 0 is the result, and the operands follow.
template <class Op, int Position, size_t Which, size_t... All>
constexpr bool derivative_reads(std::index_sequence<All...> /*parameters*/) {
  using V = Value<float, Simd>;
  if constexpr (Stateful<Op>) {
    return Which > 0;
  } else {
    return !requires { Op::derivative(Wrt<Position>{}, V(), std::conditional_t<All == Which, Unused, V>()...); };
  }
}

/// As a target: not an input, but the whole first operand of the root.
inline constexpr int first_operand = -1;

/// The way from the root of formula `F` to its input number `Target`.
template <class F, int Target>
struct Path {
  using Gradient = Compute<typename F::value_type>;
  static constexpr bool reads_result = false;
  static constexpr bool passes_through = true;
  static constexpr int first_alike = 0;
  static constexpr int choices = 0;
  static void mirror(int64_t* /*inputs*/, Word* /*constants*/) {}
  static constexpr bool has_finite_slope(bool /*result_given*/) { return true; }
  static constexpr void mark_inputs(bool* /*read*/, bool /*result_given*/) {}

  template <int I, int C>
  PLEAT_INLINE static auto follow(const auto& /*source*/, const auto& g, Unused /*result*/) {
    return convert<Gradient>(g);
  }
};

/// The first of these inputs whose gradient is the result's, or their count.
template <class F, int... Inputs>
constexpr int first_passing(std::integer_sequence<int, Inputs...> /*inputs*/) {
  constexpr std::array all{Path<F, Inputs>::passes_through..., true};
  return static_cast<int>(std::find(all.begin(), all.end(), true) - all.begin());
}

template <class Op, class T, class... Operands, int Target>
class Path<Apply<Op, T, Operands...>, Target> {
  using F = Apply<Op, T, Operands...>;
  static constexpr size_t arity = sizeof...(Operands);
  static constexpr std::array<int, arity> sizes{int{Operands::inputs.size()}...};
  static constexpr int position = [] {
    int at = 0;
    while (F::sum_before(at + 1, sizes) <= Target) ++at;
    return at;
  }();
  using Next = std::tuple_element_t<position, std::tuple<Operands...>>;
  using Rest = Path<std::conditional_t<Target == first_operand, Input<typename Next::value_type>, Next>,
                    Target - F::template inputs_before<position>>;

  static constexpr bool commutes = std::is_same_v<Op, op::Add> || std::is_same_v<Op, op::Mul>;
  /// Whether the way leads to the second of two operands of one form that could change places.
  static constexpr bool has_twin = position == 1 && commutes && (std::is_same_v<Operands, Next> && ...);

  template <size_t Which>
  static constexpr bool reads = derivative_reads<Op, position, Which>(std::make_index_sequence<1 + arity>{});

 public:
  using Gradient = typename Rest::Gradient;
  static constexpr bool reads_result = reads<0>;
  static constexpr int choices = 0;
  /// Whether the input's gradient is the result's.
  static constexpr bool passes_through =
      Rest::passes_through && std::is_same_v<Compute<T>, Gradient> &&
      (std::is_same_v<Op, op::Add> || (std::is_same_v<Op, op::Sub> && position == 0));

  /// The first input that has the same gradient after `mirror`, and so shares its kernel. The terms of a sum also share
  /// one node, and so do the factors of `(a - b) * (a - b)`.
  static constexpr int first_alike = [] {
    if constexpr (passes_through && Target != first_operand) {
      return first_passing<F>(std::make_integer_sequence<int, Target>{});
    } else {
      return Rest::first_alike + (has_twin ? 0 : F::template inputs_before<position>);
    }
  }();

  /// Exchanges the inputs and the constants of twins on the way, so that it leads to the first of each.
  static void mirror(int64_t* inputs, Word* constants) {
    int64_t* const next_inputs = inputs + F::template inputs_before<position>;
    Word* const next_constants = constants + F::template constants_before<position>;
    if constexpr (!passes_through) Rest::mirror(next_inputs, next_constants);
    if constexpr (!passes_through && has_twin) {
      std::swap_ranges(inputs, next_inputs, next_inputs);
      std::swap_ranges(constants, next_constants, next_constants);
    }
  }

  /// Whether the derivative is known to be finite wherever all that `follow` reads is.
  static constexpr bool has_finite_slope(bool result_given) {
    const std::string_view name = F::tokens[0].name;
    const std::string_view other = std::tuple_element_t < position == 0 ? arity - 1 : 0,
                           std::tuple < Operands... >> ::tokens[0].name;
    const bool is_finite = name == "add" || name == "sub" || name == "neg" || name == "cast" || name == "where" ||
                           (name == "mul" && (other == "c" || other == "x")) ||
                           (name == "div" && position == 0 && other == "c") || (name == "tanh" && result_given);
    return is_finite && Rest::has_finite_slope(false);
  }

  /// Marks the inputs that `follow` reads.
  static constexpr void mark_inputs(bool* read, bool result_given) {
    [&]<size_t... P>(std::index_sequence<P...>) {
      const bool all = reads_result && !result_given;
      (std::fill_n(read + F::template inputs_before<P>, all || reads<1 + P> ? sizes[P] : 0, true), ...);
    }
    (std::make_index_sequence<arity>{});
    Rest::mark_inputs(read + F::template inputs_before<position>, false);
  }

  /// Takes the result's gradient to the input. `I` and `C` are as in `evaluate`. The result may be `Unused`.
  template <int I, int C, class Result>
  PLEAT_INLINE static auto follow(const auto& source, const auto& g, const Result& result) {
    if constexpr (reads_result && std::is_same_v<Result, Unused>) {
      return follow<I, C>(source, g, F::template evaluate<I, C>(source));
    } else {
      return Rest::template follow<I + F::template inputs_before<position>, C + F::template constants_before<position>>(
          source, step<I, C>(source, convert<Compute<T>>(g), result, std::make_index_sequence<arity>{}), Unused{});
    }
  }

 private:
  template <int I, int C, class V, size_t... P>
  PLEAT_INLINE static auto step(const auto& source, const V& g, const auto& result, std::index_sequence<P...> /*all*/) {
    if constexpr (Stateful<Op>) {
      using Machine = typename MachineOf<V>::type;
      const auto y = source.template function<typename Op::Function, C>()(
          lift<Machine, P == position>(operand<I, C, P, Operands>(source))...);
      if constexpr (is_value<std::remove_const_t<decltype(y)>>) {
        if (y.raw.moves) return where(g == 0, 0, g * V(std::in_place, y.raw.tangent));
      }
      return V(0);
    } else {
      return Op::derivative(Wrt<position>{}, g, as_parameter<V>(result),
                            as_parameter<V, (int{P} < Op::conditions)>(operand<I, C, P, Operands>(source))...);
    }
  }

  template <int I, int C, size_t P, class Operand>
  PLEAT_INLINE static auto operand(const auto& source) {
    if constexpr (reads<1 + P>) {
      return Operand::template evaluate<I + F::template inputs_before<P>, C + F::template constants_before<P>>(source);
    } else {
      return Unused{};
    }
  }

  template <class V, bool IsCondition = false, class Given>
  PLEAT_INLINE static auto as_parameter(const Given& given) {
    using Parameter = std::conditional_t<!IsCondition && is_value<Given>, V, Given>;
    return Parameter(given);
  }

  /// The tangent begins as 1. As the gradient, it could leave the range where the derivative does not.
  template <class Machine, bool Moves, class U>
  PLEAT_INLINE static Value<U, Dual<Machine>> lift(const Value<U, Machine>& value) {
    if constexpr (Moves) {
      return {std::in_place, {value.raw, Machine::splat(Compute<U>{1}), true}};
    } else {
      return {std::in_place, {value.raw, value.raw, false}};
    }
  }
};

/// The ways to all the inputs that `Varying` marks, for those that turn out to be one node, as in `x * x * x`. Their
/// gradients then share their steps, and are summed in one kernel. A further constant for each input says if it counts.
template <class F, auto Varying, class = std::make_integer_sequence<int, Varying.size()>>
class ChosenPaths;
template <class F, auto Varying, int... Inputs>
class ChosenPaths<F, Varying, std::integer_sequence<int, Inputs...>> {
  static constexpr int first = std::find(Varying.begin(), Varying.end(), true) - Varying.begin();
  template <int Input>
  using Way = Path<F, Varying[Input] ? Input : first>;

 public:
  using Gradient = typename Way<first>::Gradient;
  static constexpr bool reads_result = (Way<Inputs>::reads_result || ...);
  static constexpr int choices = sizeof...(Inputs);
  /// A simpler formula would gain too little for the time that it takes to compile this too.
  static constexpr bool is_worthwhile =
      (std::is_same_v<typename Way<Inputs>::Gradient, Gradient> && ...) &&
      (int{Varying[Inputs] && !Way<Inputs>::passes_through && Way<Inputs>::first_alike == Inputs} + ...) >= 3;

  static constexpr bool has_finite_slope(bool result_given) {
    return (Way<Inputs>::has_finite_slope(result_given) && ...);
  }
  static constexpr void mark_inputs(bool* read, bool result_given) {
    (Way<Inputs>::mark_inputs(read, result_given), ...);
  }

  template <int I, int C>
  PLEAT_INLINE static auto follow(const auto& source, const auto& g, const auto& result) {
    decltype(convert<Gradient>(g)) sum(0);
    const auto add = [&]<int Input>(std::integral_constant<int, Input>) PLEAT_INLINE_LAMBDA {
      if constexpr (Varying[Input]) {
        const auto counts = source.template constant<Gradient, C + F::constants + Input>() != 0;
        sum += where(counts, Way<Input>::template follow<I, C>(source, g, result), 0);
      }
    };
    (add(std::integral_constant<int, Inputs>{}), ...);
    return sum;
  }
};

/// The gradient along a `Path` or `ChosenPaths`. Its inputs are the gradient of `F`'s result, that result if it is
/// wanted and `ResultKept`, and the inputs of `F` that it reads. Its constants are all of `F`'s, and then any choices.
template <class F, class Way, bool ResultKept>
class Partial {
  using Result = typename F::value_type;

 public:
  using value_type = typename Way::Gradient;
  static constexpr bool reads_result = ResultKept && Way::reads_result;
  static constexpr auto reads_input = [] {
    std::array<bool, F::inputs.size()> read{};
    Way::mark_inputs(read.data(), ResultKept);
    return read;
  }();

  /// Where each input of `F` is among this formula's, and then their count.
  static constexpr auto places = [] {
    std::array<int, F::inputs.size() + 1> all{reads_result ? 2 : 1};
    for (size_t i = 0; i < F::inputs.size(); ++i) all[i + 1] = all[i] + (reads_input[i] ? 1 : 0);
    return all;
  }();

  static constexpr auto inputs = [] {
    std::array<DType, places.back()> types{};
    types.fill(dtype_of<Result>);
    types[0] = dtype_of<Compute<Result>>;
    for (size_t i = 0; i < F::inputs.size(); ++i) {
      if (reads_input[i]) types[places[i]] = F::inputs[i];
    }
    return types;
  }();
  static constexpr auto tokens = [] {
    std::array<Token, 1 + inputs.size()> all{};
    all.fill({"x", 0});
    all[0] = {"gradient", inputs.size()};
    all[0].is_linear = true;
    all[0].keeps_zero = Way::has_finite_slope(ResultKept);
    return all;
  }();
  static constexpr int constants = F::constants + Way::choices;
  static constexpr int cost = Way::choices > 0     ? F::cost + 3 * Way::choices
                              : reads_result       ? 4
                              : places.back() == 1 ? 2
                                                   : F::cost + 2;

  template <int I, int C, class Source>
  PLEAT_INLINE static auto evaluate(const Source& source) {
    const auto g = source.template input<Compute<Result>, I>();
    if constexpr (reads_result) {
      return Way::template follow<0, C>(Renumbered<Source, I>{source}, g, source.template input<Result, I + 1>());
    } else {
      return Way::template follow<0, C>(Renumbered<Source, I>{source}, g, Unused{});
    }
  }

 private:
  template <class Source, int First>
  struct Renumbered {
    const Source& source;

    template <class T, int I>
    PLEAT_INLINE auto input() const {
      return source.template input<T, First + places[I]>();
    }
    template <class T, int C>
    PLEAT_INLINE auto constant() const {
      return source.template constant<T, C>();
    }
    template <class Function, int C>
    PLEAT_INLINE decltype(auto) function() const {
      return source.template function<Function, C>();
    }
  };
};

}  // namespace pleat::PLEAT_DETAIL
