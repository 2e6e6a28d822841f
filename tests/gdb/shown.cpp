// A program for gdb to stop in. Each comment after a variable is what `print` must show for it.
#include <numeric>
#include <pleat/pleat.hpp>

using namespace pleat;

[[gnu::noinline]] void stop_here() { asm(""); }

int main() {
  std::array<float, 1000> counting{};
  std::iota(counting.begin(), counting.end(), 0);
  const auto matrix = borrow(counting.data(), 2, 3);          // tensor of shape [2, 3] = [[0, 1, 2], [3, 4, 5]]
  const auto& turned = matrix.t();                            // tensor of shape [3, 2] = [[0, 3], [1, 4], [2, 5]]
  const auto back = borrow(&counting[4], {3}, {-2});          // tensor of shape [3] = [4, 2, 0]
  const auto many = borrow(std::as_const(counting));          // tensor of shape [1000] = [0, 1, 2, ..., 997, 998, 999]
  const auto none = empty(2, 0);                              // tensor of shape [2, 0]
  const auto number = tensor(0.25);                           // tensor of shape [] = 0.25
  const auto bytes = tensor<uint8_t>({65, 255});              // tensor of shape [2] = [65, 255]
  const auto truths = tensor({true, false});                  // tensor of shape [2] = [true, false]
  const auto halves = tensor<Half>({1.5F, -inf});             // tensor of shape [2] = [1.5, -inf]
  const Tensor<int, 1> unset;                                 // unset tensor
  const auto twice = matrix * 2;                              // lazy expression of shape [2, 3]
  const Lazy hidden = turned;                                 // lazy expression of shape [3, 2]
  [[maybe_unused]] const auto shape = matrix.shape();         // [2, 3]
  [[maybe_unused]] const auto brain = BFloat16(-3.0F / 128);  // -0.0234375
  stop_here();
}
