// Compares the kernels with plain loops. The elements are small integers, so the sums are exact in any order.
#include <cmath>
#include <cstdio>

#include "kernels.hpp"
#include "noise.hpp"

int main() {
  std::vector<float> x(size * size);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i * i % 17);

  std::vector<float> roots;
  std::vector<float> product(size * size);
  for (std::size_t row = 0; row < size; ++row) {
    const float* const line = &x[row * size];
    for (std::size_t column = 0; column < size; ++column) {
      if (column + 2 < size) roots.push_back(std::sqrt(line[column] + line[column + 1] + line[column + 2]));
      for (std::size_t k = 0; k < size; ++k) product[row * size + column] += line[k] * x[k * size + column];
    }
  }

  const std::vector<float> noise = peek_at_noise();
  const auto verdict = [](bool equal) { return equal ? "right" : "wrong"; };
  std::printf("%s: roots %s, product %s, seed %s\n", kernels_compiled_for(), verdict(window_roots(x) == roots),
              verdict(squared(x) == product), verdict(shared_noise() == noise));
}
