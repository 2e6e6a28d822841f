#include "gradients.hpp"

#include <cmath>

namespace test {

std::string slope_difference(const Values& gradients, const std::vector<std::span<double>>& elements,
                             const std::function<double()>& loss) {
  constexpr double step = 1e-6;
  size_t next = 0;
  for (const std::span<double> argument : elements) {
    for (double& element : argument) {
      const double middle = std::exchange(element, element + step);
      const double above = loss();
      element = middle - step;
      const double slope = (above - loss()) / (2 * step);
      element = middle;
      const long double ours = gradients.elements[next++];
      if (!(std::abs(ours - slope) <= 1e-5 * (1 + std::abs(slope))))
        return text(ours, " instead of ", slope, " at ", next - 1);
    }
  }
  return "";
}

}  // namespace test
