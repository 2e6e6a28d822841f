// `lfilter`: a filter with feedback. Its feed-forward part is a sum over windows, and its feedback a scan. Both run in
// `double`, since feedback can amplify a rounding a millionfold.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <pleat/ops/scans.hpp>
#include <pleat/tensor/stored.hpp>
#include <pleat/tensor/tensor.hpp>
#include <ranges>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// `y[t] = x[t] + sum(k) gains[k] * y[t - 1 - k]`. Its state is the last results.
template <size_t Order>
struct Feedback : Reducer<Types<double>, Repeated<double, Order>, double> {
  static constexpr int cost = 4 + 2 * Order;
  static constexpr bool has_members = true;
  static constexpr bool is_self_adjoint = true;
  std::array<double, Order> gains;

  template <class V>
  PLEAT_INLINE static auto lift(const std::tuple<V>& element) {
    std::array<V, Order> state;
    state.fill(V(0));
    state[0] = std::get<0>(element);
    return state;
  }

  /// The newest result is added last, so that a step waits for the one before it only once.
  template <class V>
  PLEAT_INLINE auto extend(std::array<V, Order> state, const std::tuple<V>& element) const {
    V total = std::get<0>(element);
    PLEAT_UNROLL
    for (size_t k = Order; k > 0; --k) {
      total = compute<op::MulAdd, double>(V(gains[k - 1]), state[k - 1], total);
      state[k - 1] = k > 1 ? state[k - 2] : total;
    }
    return state;
  }
};

inline constexpr size_t highest_filter_order = 32;

/// `x`, divided by the polynomial `a / a[0]`. Each order takes the next size of state that is compiled.
template <Expression E>
auto fed_back(const E& x, int axis, const std::vector<double>& a) {
  const auto scan = [&]<size_t Order>(Feedback<Order> feedback) {
    for (size_t k = 1; k < a.size(); ++k) feedback.gains[k - 1] = -a[k] / a[0];
    return sealed(scanned("lfilter", feedback, axis, x));
  };
  const size_t order = a.size() - 1;
  return order == 0   ? sealed(x)
         : order <= 2 ? scan(Feedback<2>{})
         : order <= 8 ? scan(Feedback<8>{})
                      : scan(Feedback<highest_filter_order>{});
}

/// `y[t] = sum(k) weights[k] * x[t - k]`.
template <Expression E>
auto fed_forward(const E& x, int axis, const Expression auto& weights) {
  const int64_t taps = weights.numel();
  Shape<E::rank> before;
  Shape<E::rank> shape = x.shape();
  shape[axis] = std::max<int64_t>(shape[axis], 1) + (before[axis] = taps - 1);
  const auto windows = padded("lfilter", x, before, shape, PadMode::constant).unfold(axis, taps, 1);
  return (windows.narrow(axis, 0, x.size(axis)) * own_stage(weights.flip(0))).sum(-1);
}

template <class List>
auto filter_coefficients(const List& list, Device device) {
  if constexpr (Expression<List>) {
    static_assert(List::rank == 1, "pleat: a filter's coefficients must have one axis");
    return as<double>(list);
  } else {
    return from_vector(std::vector<double>(std::ranges::begin(list), std::ranges::end(list))).to(device);
  }
}

}  // namespace PLEAT_DETAIL

/// As SciPy's: `a[0] y[t] = sum(k) b[k] x[t - k] - sum(k > 0) a[k] y[t - k]` along `dim`, from rest.
/// The coefficients are tensors, ranges or lists in braces. `a` is read at once. The result has the type of `x / 1`.
template <class B = std::vector<double>, class A = std::vector<double>, Expression E>
auto lfilter(const B& b, const A& a, const E& x, detail::Integer dim = -1) {
  static_assert(E::rank > 0, "pleat: a tensor of rank 0 has no axis to scan along");
  const int axis = detail::wrap_axis("lfilter", dim, x.shape());
  const auto forward = detail::filter_coefficients(b, x.device());
  const auto back = detail::filter_coefficients(a, cpu);
  const std::vector<double> poles = back.detach().to_vector();
  if (forward.numel() == 0 || poles.empty()) detail::fail("lfilter: b and a must each have a coefficient");
  if (poles[0] == 0) detail::fail<Error>("lfilter: a[0] must not be 0");
  if (poles.size() > detail::highest_filter_order + 1) {
    detail::fail("lfilter: an order of ", poles.size() - 1, " is past the limit of ", detail::highest_filter_order,
                 "; chain filters of lower orders");
  }

  const auto drive_by = [&](const auto& gain) {
    return detail::fed_forward(detail::as<double>(x), axis, forward / gain);
  };
  using T = detail::RealType<typename E::value_type>;
  if constexpr (detail::MayVary<decltype(back)>) {
    // The values read `a` itself, so that the graph knows of a variable in it.
    const auto drive = drive_by(back.detach().select(0, 0));
    const auto values = detail::fed_back(drive.detach(), axis, poles);
    const auto stand_in = detail::fed_back(drive - detail::fed_forward(values, axis, back / poles[0]), axis, poles);
    return detail::as<T>(detail::with_gradient_of(values, stand_in));
  } else {
    return detail::as<T>(detail::fed_back(drive_by(poles[0]), axis, poles));
  }
}

}  // namespace pleat
