#include <iostream>
#include <pleat/pleat.hpp>

int main() {
  const auto x = pleat::tensor({1.F, 4.F, 2.F, 8.F, 5.F});
  std::cout << PLEAT_VERSION_MAJOR << '.' << PLEAT_VERSION_MINOR << '.' << PLEAT_VERSION_PATCH;
  for (const float sum : x.unfold(0, 3, 1).sum(-1).to_vector()) std::cout << ' ' << sum;
  std::cout << '\n';
}
