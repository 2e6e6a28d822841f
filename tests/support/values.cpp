#include "values.hpp"

#include <cmath>
#include <iomanip>
#include <map>

namespace test {

// Each run draws the same random inputs.
const bool seeded = (manual_seed(0), true);

std::string difference(const Values& actual, const Values& expected) {
  if (actual.type != expected.type) return text(actual.type, " instead of ", expected.type);
  if (actual.shape != expected.shape) {
    return text("shape ", detail::Dims(actual.shape), " instead of ", detail::Dims(expected.shape));
  }
  static const std::map<std::string, double> tolerances{
      {"float64", 1e-12}, {"float32", 1e-5}, {"float16", 1e-3}, {"bfloat16", 8e-3}};
  const double tolerance = tolerances.contains(actual.type) ? tolerances.at(actual.type) : 0;
  for (size_t i = 0; i < actual.elements.size(); ++i) {
    const long double ours = actual.elements[i];
    const long double theirs = expected.elements[i];
    const bool near = std::isfinite(theirs) && std::abs(ours - theirs) <= tolerance * (1 + std::abs(theirs));
    if (!near && ours != theirs && !(std::isnan(ours) && std::isnan(theirs))) {
      return text(std::setprecision(10), ours, " instead of ", theirs, " at element ", i);
    }
  }
  return "";
}

}  // namespace test
