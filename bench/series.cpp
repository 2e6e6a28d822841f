// The rolling statistics, filters and recurrences of series.py.
#include "runner.hpp"

namespace bench {
namespace {

using Series = F<1, double>;

/// A statistic of each window of one or more series. The windows' length is that of the first input.
template <class... Inputs>
Runner rolling(auto statistic) {
  return forward<F<1>, Inputs...>([statistic](const auto& window, const auto&... series) {
    return statistic(series.unfold(0, window.numel(), 1)...);
  });
}

/// The highest gain from a low to a later high, by a reducer of the user's own.
auto run_up(const Expression auto& windows) {
  const auto join = [](auto before, auto after) {
    const auto [low, high, gain] = before;
    const auto [later_low, later_high, later_gain] = after;
    return std::tuple{minimum(low, later_low), maximum(high, later_high),
                      maximum(maximum(gain, later_gain), later_high - low)};
  };
  const auto none = zeros<double>(1);
  return get<2>(reduce(std::tuple{windows, windows, none}, std::tuple{inf, -inf, 0}, join, -1));
}

auto median_filter(const F<1>& window, const Expression auto& image) {
  const int64_t size = window.numel();
  const auto padded = nn::pad(image, {0, 0, size / 2, size / 2, size / 2, size / 2}, PadMode::replicate);
  return padded.unfold(0, size, 1).unfold(1, size, 1).median(-2, -1);
}

/// Its axes are the batch, the time, the channels and the states.
constexpr auto state_space = [](const auto& u, const auto& step, const auto& a, const auto& b, const auto& c) {
  const auto states = linear_recurrence((step.unsqueeze(-1) * a).exp(), (step * u).unsqueeze(-1) * b.unsqueeze(2), 1);
  return (states * c.unsqueeze(2)).sum(-1);
};

}  // namespace

Runners series() {
  const auto filter = [](const auto& window, const auto& image) { return median_filter(window, image); };
  return {
      {"argmax", rolling<Series>([](const auto& w) { return w.argmax(-1); })},
      {"nanmean", rolling<Series>([](const auto& w) { return w.nanmean(-1); })},
      {"nanstd", rolling<Series>([](const auto& w) { return w.nanstd(-1); })},
      {"panel_nanstd", rolling<F<2, double>>([](const auto& w) { return w.nanstd(-1); })},
      {"correlation", rolling<Series, Series>([](const auto& v, const auto& w) { return correlation(v, w, -1); })},
      {"run_up", rolling<Series>([](const auto& w) { return run_up(w); })},
      {"median", rolling<Series>([](const auto& w) { return w.median(-1); })},
      {"quantile", rolling<Series>([](const auto& w) { return w.quantile(0.9, -1); })},
      {"median_uint8", forward<F<1>, F<3, uint8_t>>(filter)},
      {"median_float", forward<F<1>, F<3>>(filter)},
      {"ewma", forward<F<2, double>>([](const auto& x) { return linear_recurrence(0.9, 0.1 * x, 0); })},
      {"biquad", forward<Series, Series, F<2, double>>(
                     [](const auto& b, const auto& a, const auto& x) { return lfilter(b, a, x, 0); })},
      {"integral", forward<F<2, uint8_t>>([](const auto& x) { return cumsum<int32_t>(cumsum<int32_t>(x, 1), 0); })},
      {"state_space", forward<F<3>, F<3>, F<2>, F<3>, F<3>>(state_space)},
      {"state_space_training", both_passes<F<3>, F<3>, F<2>, F<3>, F<3>>(state_space)},
  };
}

}  // namespace bench
