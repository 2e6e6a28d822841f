// A statistic's stand-in for its gradient, where its operand may be windows that overlap. See grad/window_rule.hpp.
#pragma once

#include <array>
#include <optional>
#include <pleat/expr/expression.hpp>

namespace pleat::PLEAT_DETAIL {

/// The slope is 1 where an element equals the reference, shared among those that do.
template <class Extreme, class T>
struct EqualSlope;
/// It is 1 for the first element that equals the reference or is NaN.
template <class Extreme, class T>
struct FirstSlope;
/// It is `exp(x - reference)`, divided by the one term.
template <class T>
struct ExponentialSlope;
/// It is the first term, plus the second times `(x - reference) / 2`. If NaNs are skipped, theirs is 0.
/// The second term is a `Gain`. One that divides by the size of the data needs `double`: times a gradient that does
/// too, it would leave the range of `float`.
template <class T, class Gain, Nans = Nans::spoil>
struct LinearSlope;
/// It is `x` times the reference.
template <class T>
struct ProportionalSlope;

template <class Slope>
struct WindowRule;

/// Only the graph shows whether windows overlap enough for levels to pay. If they do not, it is `plain`.
template <class Slope, class T, int Rank, Varies How, size_t Count>
struct WindowSlopes : NodeBase<T, Rank> {
  static constexpr bool has_seals = true;
  static constexpr Varies varies = How;
  Erased windows;
  Erased plain;
  Erased reference;
  std::array<Erased, Count> terms;

  int lower(Graph& graph) const {
    const std::optional<int> id = WindowRule<Slope>::add(graph, windows.lower(graph), DimsRef(this->shape), [&] {
      Dims operands{reference.lower(graph)};
      for (const Erased& term : terms) operands.push_back(term.lower(graph));
      return operands;
    });
    return id ? *id : plain.lower(graph);
  }

  void list_seals(Seals& found) const { windows.list_seals(found); }
};

/// A stand-in that has the slopes of `plain`, a reduction of `x`. The reference and the terms are constants of its
/// shape.
template <class Slope, Expression E, Expression... Terms>
auto window_slopes(const E& x, const Expression auto& plain, const Expression auto& reference, const Terms&... terms) {
  return lazy(WindowSlopes<Slope, typename E::value_type, E::rank, TreeOf<E>::varies, sizeof...(Terms)>{
      {plain.shape(), placement_of(x)},
      erased(Trees::of(x)),
      erased(Trees::of(plain)),
      erased(Trees::of(reference)),
      {erased(Trees::of(terms))...}});
}

/// Such a stand-in, whose slopes are `((x - pivot) / unit - distance) * gain`.
template <class Gain, Nans Gaps = Nans::spoil, Expression E, class T = typename E::value_type>
auto deviation_slopes(const E& x, const auto& plain, const auto& pivot, const auto& distance, const auto& gain,
                      double unit = 1) {
  return window_slopes<LinearSlope<T, Gain, Gaps>>(x, plain, as<T>(pivot), as<T>(-distance * gain),
                                                   as<Gain>(gain) * (2 / unit));
}

}  // namespace pleat::PLEAT_DETAIL
