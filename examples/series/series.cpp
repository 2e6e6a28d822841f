// Cleans a noisy series that has gaps and spikes, and draws it: series [result.svg]
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <pleat/pleat.hpp>
#include <string>

using namespace pleat;
using Series = Tensor<float, 1>;

namespace {

constexpr int length = 2000;

/// The windows around each element. Past the ends they have gaps.
auto centred(const Expression auto& x, int radius) {
  return nn::pad(x, {radius, radius}, NAN).unfold(0, 2 * radius + 1, 1);
}

/// Hampel's filter: what lies far from the median of its neighbours, measured by their spread, becomes a gap.
auto without_spikes(const Series& x) {
  const auto distance = (x - centred(x, 15).nanmedian(-1)).abs();
  return x.masked_fill(distance > 5 * centred(distance, 50).nanmedian(-1), NAN);
}

/// Each gap takes the last value before it, or else the first after it.
auto without_gaps(const Expression auto& x) {
  const auto fill = [](auto before, auto next) { return where(isnan(next), before, next); };
  return scan(scan(x, fill, 0), fill, 0, {.reverse = true});
}

/// An exponential average from each side, so that their delays cancel. Dividing by that of ones mends the ends.
auto smoothed(const Expression auto& x) {
  const auto from_both_sides = [](const auto& y) {
    return linear_recurrence(0.85, linear_recurrence(0.85, y, 0).flip(0), 0).flip(0);
  };
  return from_both_sides(x) / from_both_sides(ones_like(x));
}

void draw(std::ostream& svg, const Series& values, const char* label, const char* colour, int place) {
  svg << "<text x='" << 20 + 220 * place << "' y='40' font-size='30' fill='" << colour << "'>" << label << "</text>\n"
      << "<path fill='none' stroke-width='" << 1 + place << "' stroke='" << colour << "' d='";
  for (int i = 0; i < length; ++i) {
    const bool begins = i == 0 || std::isnan(values.at(i - 1));
    if (!std::isnan(values.at(i))) svg << (begins ? 'M' : 'L') << i << ' ' << 330 - 55 * values.at(i);
  }
  svg << "'/>\n";
}

}  // namespace

int main(int count, char** arguments) try {
  manual_seed(1);
  const auto time = linspace(0, 20, length);
  const Series truth = time.sin() + (0.37 * time).cos();
  const Series noisy = truth + 0.2 * randn(length) + where(rand(length) < 0.02, 3 * randn(length).sign(), 0);
  const Series measured = noisy.masked_fill((rand(length) < 0.03) | (arange(length) % 400 >= 380), NAN);

  const Series cleaned = smoothed(without_gaps(without_spikes(measured)));

  const std::string path = count > 1 ? arguments[1] : "pleat-series.svg";
  std::ofstream svg(path);
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 " << length << " 640' style='background: white'>\n";
  draw(svg, measured, "measured", "darkgrey", 0);
  draw(svg, truth, "true", "royalblue", 1);
  draw(svg, cleaned, "cleaned", "orangered", 2);
  if (!(svg << "</svg>\n" << std::flush)) throw FileError("cannot write " + path);

  const auto error = [&](const Series& x) { return (x - truth).square().nanmean().sqrt().item(); };
  std::cout << std::fixed << std::setprecision(2) << "The error falls from " << error(measured) << " to "
            << error(cleaned) << ". Wrote " << path << '\n';
} catch (const std::exception& error) {
  std::cerr << "series: " << error.what() << '\n';
  return 1;
}
