// One program of two files for different vector widths. This file is both: with `OTHER`, it has no `main`.
#include <cmath>
#include <cstdio>
#include <pleat/pleat.hpp>

using namespace pleat;

// The linker keeps one file's copy of each of these two, so the other file's engine meets foreign kernels.
[[gnu::noinline]] inline auto product(const Tensor<float, 2>& x) { return einsum<"ij,jk->ik">(x, x); }

[[gnu::noinline]] inline auto filtered(const Tensor<float, 2>& x, const Tensor<float, 2>& weights) {
  return detail::sealed((x.unfold(0, 3, 1).unfold(1, weights.size(1), 1) * weights).sum(2, 3));
}

/// Tensors and errors pass between the files.
int wrong_in_other(const Tensor<Half, 1>& one);

static int wrong_elements(const Tensor<Half, 1>& one) {
  int wrong = 0;
  for (const int size : {5, 20, 37, 150}) {
    const Tensor x = empty(size, size), weights = empty(3, size / 5);
    for (const Tensor<float, 2>& each : {x, weights}) std::fill_n(each.data(), each.numel(), one.at(0));
    for (const float value : product(x).to_vector()) wrong += value != static_cast<float>(size) ? 1 : 0;
    for (const float value : filtered(x, weights).to_vector())
      wrong += value != static_cast<float>(weights.numel()) ? 1 : 0;
    for (const float value : (x.t() * 2 + x).to_vector()) wrong += value != 3 ? 1 : 0;
  }
  // The oldest processors have no instruction that rounds.
  const auto small = cast<float>(one) / -4;
  for (const float zero : {small.ceil().item(), small.trunc().item(), (small * 0).floor().item()})
    wrong += zero == 0 && std::signbit(zero) ? 0 : 1;
  return wrong;
}

#ifdef OTHER
int wrong_in_other(const Tensor<Half, 1>& one) { return wrong_elements(one); }
#else
int main() {
  const int wrong = wrong_elements(tensor<Half>({1.F})) + wrong_in_other(tensor<Half>({1.F}));
  std::printf("%d wrong elements\n", wrong);
  try {
    wrong_in_other(empty<Half>(0));
  } catch (const IndexError&) {
    return wrong == 0 ? 0 : 1;
  }
  return 1;
}
#endif
