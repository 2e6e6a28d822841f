// Statistics in `long double`, by plain loops.
#pragma once

#include <cmath>
#include <vector>

namespace test {

struct ExactMoments {
  long double mean;
  long double deviation;  // with no correction
};

inline ExactMoments exact_moments(const std::vector<long double>& elements) {
  const auto count = static_cast<long double>(elements.size());
  const long double first = elements[0];
  long double offset = 0;
  long double squares = 0;
  for (const long double element : elements) offset += element - first;
  offset /= count;
  for (const long double element : elements) squares += (element - first - offset) * (element - first - offset);
  return {first + offset, std::sqrt(squares / count)};
}

inline long double exact_norm(const std::vector<long double>& elements) {
  long double squares = 0;
  for (const long double element : elements) squares += element * element;
  return std::sqrt(squares);
}

}  // namespace test
