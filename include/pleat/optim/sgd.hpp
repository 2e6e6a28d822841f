// Stochastic gradient descent, as `torch.optim.SGD`.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/optim/optimiser.hpp>

namespace pleat {
namespace optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

}  // namespace optim

namespace PLEAT_DETAIL {

class SGDRule {
 public:
  static constexpr const char* name = "SGD";

  template <class E>
  struct State {
    std::optional<Average<E>> momentum_buffer;
    PLEAT_FIELDS(momentum_buffer)
  };

  explicit SGDRule(const optim::SGDOptions& options) : options_(options) {
    check_option(name, "momentum", options.momentum);
    check_option(name, "weight_decay", options.weight_decay);
    if (options.nesterov && options.momentum == 0) fail<Error>(name, ": nesterov needs a momentum above 0");
  }

  template <class E>
  State<E> first_state(const E& parameter) const {
    return {options_.momentum == 0 ? std::nullopt : std::optional(zero_average(parameter))};
  }

  template <class E>
  void update(const E& parameter, const auto& gradient, const State<E>& state, double lr, int64_t /*step*/) const {
    // A decay of 0 would make NaN of an infinite parameter, such as a bias that masks.
    if (options_.weight_decay == 0) return descend(parameter, gradient, state, lr);
    descend(parameter, gradient + options_.weight_decay * widened(parameter), state, lr);
  }

 private:
  template <class E>
  void descend(const E& parameter, const auto& slope, const State<E>& state, double lr) const {
    const auto& velocity = state.momentum_buffer;
    if (velocity) velocity->copy_(options_.momentum * *velocity + slope);
    if (!velocity) {
      parameter -= lr * slope;
    } else if (options_.nesterov) {
      parameter -= lr * (slope + options_.momentum * *velocity);
    } else {
      parameter -= lr * *velocity;
    }
  }

  optim::SGDOptions options_;
};

}  // namespace PLEAT_DETAIL

namespace optim {

/// `optim::SGD optimiser(model, {.lr = 0.1, .momentum = 0.9});` and then `optimiser.step(model, gradients);`
template <class Parameters>
struct SGD : detail::Optimiser<detail::SGDRule, Parameters> {
  explicit SGD(const Parameters& parameters, const SGDOptions& options = {})
      : SGD::Optimiser(parameters, detail::SGDRule(options), options.lr) {}
};

}  // namespace optim
}  // namespace pleat
