// Adam with decoupled weight decay, as `torch.optim.AdamW`.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <pleat/optim/optimiser.hpp>

namespace pleat {
namespace optim {

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

}  // namespace optim

namespace PLEAT_DETAIL {

class AdamWRule {
 public:
  static constexpr const char* name = "AdamW";

  template <class E>
  struct State {
    Average<E> exp_avg;
    Average<E> exp_avg_sq;
    PLEAT_FIELDS(exp_avg, exp_avg_sq)
  };

  explicit AdamWRule(const optim::AdamWOptions& options) : options_(options) {
    for (const double beta : options.betas) check_option(name, "each of betas", beta, 1);
    check_option(name, "eps", options.eps);
    check_option(name, "weight_decay", options.weight_decay);
  }

  template <class E>
  State<E> first_state(const E& parameter) const {
    return {zero_average(parameter), zero_average(parameter)};
  }

  template <class E>
  void update(const E& parameter, const auto& gradient, const State<E>& state, double lr, int64_t step) const {
    const auto& [mean, power] = state;
    const auto [beta1, beta2] = options_.betas;
    mean.copy_(mean.lerp(gradient, 1 - beta1));
    power.copy_(beta2 * power + (1 - beta2) * gradient * gradient);
    // Both averages began at zero, and so fall short by these factors.
    const double mean_share = 1 - std::pow(beta1, step);
    const double power_share = 1 - std::pow(beta2, step);
    const auto decayed = (1 - lr * options_.weight_decay) * widened(parameter);
    parameter.copy_(decayed - lr / mean_share * mean / (power.sqrt() / std::sqrt(power_share) + options_.eps));
  }

 private:
  optim::AdamWOptions options_;
};

}  // namespace PLEAT_DETAIL

namespace optim {

/// `optim::AdamW optimiser(model, {.lr = 0.01});` and then `optimiser.step(model, gradients);`
/// With a `weight_decay` of 0, it is Adam.
template <class Parameters>
struct AdamW : detail::Optimiser<detail::AdamWRule, Parameters> {
  explicit AdamW(const Parameters& parameters, const AdamWOptions& options = {})
      : AdamW::Optimiser(parameters, detail::AdamWRule(options), options.lr) {}
};

}  // namespace optim
}  // namespace pleat
