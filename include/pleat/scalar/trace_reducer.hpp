// Writes the functions of a reducer down, for a GPU.
#pragma once

#include <pleat/scalar/reducer.hpp>
#include <pleat/scalar/trace.hpp>

namespace pleat::PLEAT_DETAIL {

template <class R>
struct TracedReducer {
  using State = ReducerState<R, Tracer>;
  static constexpr int parts = R::State::dtypes.size();

  [[gnu::cold]] static int lift() {
    return record([](const auto& reducer) { return State(reducer.lift(inputs<typename R::Inputs, 0>())); });
  }

  [[gnu::cold]] static int extend() {
    return record(
        [](const auto& reducer) { return extended(reducer, state<0>(), inputs<typename R::Inputs, parts>()); });
  }

  [[gnu::cold]] static int combine() {
    return record([](const auto& reducer) { return State(reducer.combine(state<0>(), state<parts>())); });
  }

  [[gnu::cold]] static int finish() {
    return record(
        [](const auto& reducer) { return std::array{Value<typename R::Result, Tracer>(reducer.finish(state<0>()))}; });
  }

  [[gnu::cold]] static int carry() {
    return record([](const auto& /*reducer*/) {
      return std::apply([](const auto&... part) { return std::array{carried<Carrier<R>>(part)...}; }, state<0>());
    });
  }

 private:
  template <class List, int First>
  static auto inputs() {
    return with_indices<List::dtypes.size()>([](auto... i) {
      return typename List::template On<Tracer>{TracedSource{}.input<TypeOf<List::dtypes[i]>, First + int{i}>()...};
    });
  }

  template <int First>
  static State state() {
    return inputs<typename R::State, First>();
  }

  /// Makes outputs of the tuple that `function` gives for the reducer.
  static int record(const auto& function) {
    const auto give = [](const auto&... values) {
      return (Recorder::add(Instruction::output, {}, values.raw.id), ...);
    };
    if constexpr (R::per_element) {
      return refuse_plain_function();
    } else if constexpr (R::has_members) {
      return std::apply(give, Recorder::with_function<R>(0, function));
    } else {
      return std::apply(give, function(R{}));
    }
  }
};

}  // namespace pleat::PLEAT_DETAIL
