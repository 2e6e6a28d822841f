// What all optimisers do: keep a state for each parameter, check a step's arguments, and count the steps.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <pleat/core/overlap.hpp>
#include <pleat/structure/walk.hpp>
#include <pleat/tensor/generated.hpp>
#include <pleat/tensor/stored.hpp>
#include <string>
#include <tuple>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Refuses an option that is not from 0 up to, but without, `limit`.
inline void check_option(const char* optimiser, const char* option, double value, double limit = INFINITY) {
  if (!(value >= 0 && value < limit))
    fail<Error>(optimiser, ": ", option, " must be at least 0 and below ", limit, ", not ", value);
}

/// The type of a running average of a parameter's gradient. Of 16-bit floats it is `float`, where squares do not
/// vanish.
template <Expression E>
using Average = Tensor<Compute<typename E::value_type>, E::rank>;

template <Expression E>
Average<E> zero_average(const E& parameter) {
  return zeros_like<typename Average<E>::value_type>(parameter);
}

/// An optimiser is itself a structure, so it is saved and loaded as one. Copies share their state, as tensors do.
///
/// `Rule` has the optimiser's `name`, a parameter's `first_state(parameter)`, and
/// `update(parameter, gradient, state, lr, step)`, where the first step is 1.
template <class Rule, class Parameters>
class Optimiser {
  static_assert(ExpressionOrStructure<Parameters>,
                "pleat: an optimiser takes a tensor, a tuple, array or vector, or a struct with PLEAT_FIELDS");

 public:
  /// Updates the parameters in place. If they or the gradients do not fit, it throws and changes nothing.
  void step(const Parameters& parameters, const auto& gradients) {
    check(parameters, gradients);
    const int64_t number = step_count() + 1;
    const double rate = get_lr();
    steps.fill_(number);
    const auto update = [&]<class E>(const KeyPath& /*path*/, const E& parameter, const auto& gradient,
                                     const auto& own) {
      if constexpr (Trainable<E>) {
        rule_.update(parameter, as<typename Average<E>::value_type>(gradient), own, rate, number);
      }
    };
    for_each_leaf({Rule::name}, update, parameters, gradients, state);
  }

  /// How many steps it has taken.
  int64_t step_count() const { return steps.item(); }
  double get_lr() const { return lr.item(); }
  void set_lr(double value) {
    check_option(Rule::name, "lr", value);
    lr.fill_(value);
  }

  PLEAT_FIELDS(steps, lr, state)

 protected:
  Optimiser(const Parameters& parameters, Rule rule, double first_lr)
      : rule_(std::move(rule)), state(first_state(rule_, parameters)) {
    set_lr(first_lr);
  }

 private:
  static auto first_state(const Rule& rule, const Parameters& parameters) {
    const auto start = [&]<class E>(const KeyPath& path, const E& parameter) {
      static_assert(is_tensor<E>, "pleat: an optimiser's parameters must be tensors; store a lazy expression first");
      if constexpr (Trainable<E>) {
        path.check_set(parameter);
        return rule.first_state(parameter);
      } else {
        return std::tuple{};
      }
    };
    return map_leaves({Rule::name}, start, parameters);
  }

  void check(const Parameters& parameters, const auto& gradients) const {
    std::map<const void*, std::string> owners;
    const auto check_one = [&]<class E>(const KeyPath& path, const E& parameter, const auto& gradient,
                                        const auto& own) {
      if constexpr (Trainable<E>) {
        path.check_set(parameter);
        check_alike(path, parameter, "gradient", gradient);
        for_each_leaf(
            path, [&](const KeyPath& /*part*/, const auto& x) { check_alike(path, parameter, "state", x); }, own);
        if (parameter.numel() == 0) return;
        if (overlaps_itself(parameter.shape(), parameter.strides())) path.fail("has elements that share memory");
        const auto [owner, is_new] = owners.emplace(parameter.data(), path.name);
        if (!is_new) path.fail<Error>("shares its memory with '", owner->second, "'; clone it, or hold it just once");
      }
    };
    for_each_leaf({Rule::name}, check_one, parameters, gradients, state);
  }

  template <class E>
  static void check_alike(const KeyPath& path, const Expression auto& parameter, const char* role, const E& x) {
    static_assert(is_tensor<E>, "pleat: an optimiser's gradients must be tensors; pass those of vjp through eval");
    if (!x.defined()) path.fail<Error>("has an unset ", role);
    if (Dims(x.shape()) != Dims(parameter.shape()))
      path.fail("has shape ", parameter.shape(), ", but its ", role, " has ", x.shape());
    if (x.device() != parameter.device())
      path.fail<DeviceError>("is on ", parameter.device(), ", but its ", role, " is on ", x.device());
  }

  Rule rule_;
  // These have their names in a file.
  Tensor<int64_t, 0> steps = tensor(int64_t{0});
  Tensor<double, 0> lr = tensor(0.0);
  decltype(first_state(std::declval<Rule>(), std::declval<Parameters>())) state;
};

}  // namespace pleat::PLEAT_DETAIL
