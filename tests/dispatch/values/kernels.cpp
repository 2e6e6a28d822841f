#include "kernels.hpp"

#include <pleat/pleat.hpp>

#include "../compiled_for.hpp"

const char* kernels_compiled_for() { return COMPILED_FOR; }

std::vector<float> window_roots(const std::vector<float>& matrix) {
  return pleat::borrow(matrix, size, size).unfold(1, 3, 1).sum(-1).sqrt().to_vector();
}

std::vector<float> squared(const std::vector<float>& matrix) {
  const auto x = pleat::borrow(matrix, size, size);
  return x.matmul(x).to_vector();
}

std::vector<float> peek_at_noise() {
  pleat::manual_seed(7);
  std::vector<float> noise = pleat::rand(100).to_vector();
  pleat::manual_seed(7);
  return noise;
}
