// The gradient of a scan with a user's function. For `y[t] = f(y[t - 1], x[t])`, the gradient of each step's result is
//
//   d[t] = g[t] + transposed(df/dy at step t + 1) d[t + 1]
//
// which is a linear scan from the other end. From there, each step is an ordinary map of `x[t]`.
#pragma once

#include <array>
#include <cstddef>
#include <pleat/grad/custom.hpp>
#include <pleat/grad/dual.hpp>
#include <pleat/ops/custom.hpp>
#include <pleat/ops/custom_reducers.hpp>
#include <pleat/ops/join.hpp>
#include <pleat/ops/scans.hpp>
#include <tuple>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// Its elements are `y[t]`, `x[t + 1]` and the gradient of part `Given` of `y[t]`. Its state is the vector `v` and then
/// the matrix `M` of `d -> v + M d`, and it gives part `Wanted` of `v`.
template <class R, size_t Given, size_t Wanted, class G, class... Ts>
struct AdjointScan : Reducer<Types<Ts..., Ts..., G>, Repeated<G, sizeof...(Ts) * (1 + sizeof...(Ts))>, G> {
  static constexpr size_t parts = sizeof...(Ts);
  static constexpr int cost = 2 * R::cost * parts;
  static constexpr bool has_members = true;
  R forward;

  template <class Element>
  PLEAT_INLINE auto lift(const Element& element) const {
    using V = std::tuple_element_t<2 * parts, Element>;
    std::array<V, parts*(1 + parts)> state;
    state.fill(V(0));
    state[Given] = std::get<2 * parts>(element);
    with_indices<parts>([&](auto... row) PLEAT_INLINE_LAMBDA { (set_slopes<row>(&state[at(row, 0)], element), ...); });
    return state;
  }

  template <class State>
  PLEAT_INLINE static State combine(const State& before, const State& after) {
    State state = after;
    PLEAT_UNROLL
    for (size_t row = 0; row < parts; ++row) {
      PLEAT_UNROLL
      for (size_t column = 0; column < parts; ++column) {
        state[row] += after[at(row, column)] * before[column];
        state[at(row, column)] = after[at(row, 0)] * before[at(0, column)];
        PLEAT_UNROLL
        for (size_t i = 1; i < parts; ++i) state[at(row, column)] += after[at(row, i)] * before[at(i, column)];
      }
    }
    return state;
  }

  template <class State>
  PLEAT_INLINE State extend(State state, const auto& element) const {
    const State whole = combine(state, lift(element));
    PLEAT_UNROLL
    for (size_t row = 0; row < parts; ++row) state[row] = whole[row];
    return state;
  }

  PLEAT_INLINE static auto finish(const auto& state) { return state[Wanted]; }

 private:
  static constexpr size_t at(size_t row, size_t column) { return parts * (1 + row) + column; }

  /// How each part of the function's result changes with part `Moved` of its first argument.
  template <size_t Moved, class Machine>
  PLEAT_INLINE void set_slopes(Value<G, Machine>* slopes, const auto& element) const {
    const auto dual = []<class T>(const Value<T, Machine>& x, bool moves) PLEAT_INLINE_LAMBDA {
      return Value<T, Dual<Machine>>(std::in_place, {x.raw, Machine::splat(Compute<T>{1}), moves && Floating<T>});
    };
    const auto set = [&]<class T>(size_t part, const Value<T, Dual<Machine>>& y) PLEAT_INLINE_LAMBDA {
      if (y.raw.moves) slopes[part] = Value<Compute<T>, Machine>(std::in_place, y.raw.tangent);
    };
    with_indices<parts>([&](auto... i) PLEAT_INLINE_LAMBDA {
      const auto result = forward.combine(std::tuple{dual(std::get<i>(element), i == Moved)...},
                                          std::tuple{dual(std::get<parts + i>(element), false)...});
      (set(i, std::get<i>(result)), ...);
    });
  }
};

template <class F, bool TakesTuples, class... Ts>
struct ScanGradient<UsersReducer<F, TakesTuples, 0, Ts...>> {
  using R = UsersReducer<F, TakesTuples, 0, Ts...>;
  using G = std::conditional_t<(std::is_same_v<Ts, double> || ...), double, float>;
  static constexpr size_t parts = sizeof...(Ts);
  static_assert(2 * parts <= max_operands,
                "pleat: a scan or reduce of more than 6 operands has no gradient; use custom_vjp");

  /// The constant `results` of scanning `operands`, with their gradients.
  static auto attach(const R& reducer, int axis, const auto& results, const auto& operands) {
    return with_indices<parts>([&](auto... i) {
      const auto steps = std::tuple{step<i>(reducer, axis, results, operands)...};
      return std::tuple{with_rule<i>(reducer, axis, results, std::tuple{std::get<i>(operands).detach()...}, steps)...};
    });
  }

 private:
  /// One part of each step's result, as a function of that step's elements alone.
  template <size_t Part>
  static auto step(const R& reducer, int axis, const auto& results, const auto& operands) {
    const auto combine = [reducer](const auto&... values) {
      const std::tuple all{values...};
      return with_indices<parts>([&](auto... i) {
        return std::get<Part>(
            reducer.combine(std::tuple{std::get<i>(all)...}, std::tuple{std::get<parts + i>(all)...}));
      });
    };
    return with_indices<parts>([&](auto... i) {
      const auto later = map(combine, std::get<i>(results).slice(axis, 0, -1)...,
                             std::get<i>(operands).slice(axis, 1, max_elements)...);
      return cat(std::tuple{std::get<Part>(operands).slice(axis, 0, 1), later}, axis);
    });
  }

  template <size_t Part>
  static auto with_rule(const R& reducer, int axis, const auto& results, const auto& fixed, const auto& steps) {
    const auto backward = [=](const auto& g, const auto&... /*steps*/) {
      const auto next = [&]<class E>(const E& x) { return delayed(x.flip(axis), axis, typename E::value_type{}); };
      return with_indices<parts>([&](auto... i) {
        const auto part = [&](auto wanted) {
          return scanned("scan", AdjointScan<R, Part, wanted, G, Ts...>{{}, reducer}, axis,
                         std::get<i>(results).flip(axis)..., next(std::get<i>(fixed))..., as<G>(g).flip(axis))
              .flip(axis);
        };
        return std::tuple{part(i)...};
      });
    };
    if constexpr (Floating<std::tuple_element_t<Part, std::tuple<Ts...>>>) {
      return std::apply(custom_vjp([&](const auto&... /*steps*/) { return std::get<Part>(results); }, backward), steps);
    } else {
      return std::get<Part>(results);
    }
  }
};

}  // namespace pleat::PLEAT_DETAIL
