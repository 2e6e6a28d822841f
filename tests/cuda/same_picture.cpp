// Succeeds if two pictures differ by no more than a rounding to 8 bits can explain.
#include <cstdio>
#include <exception>

#include "../../examples/demo/pictures.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) throw pleat::Error("give it two pictures");
  const Picture first = read_picture(argv[1]);
  const Picture second = read_picture(argv[2]);
  if (first.shape() != second.shape()) throw pleat::Error("their sizes differ");
  const Picture levels = ((first - second).abs() * 255).round();
  const float most = levels.max().item();
  std::printf("%.4f%% of the values differ, by at most %.0f of 255.\n", 100 * levels.sign().mean().item(), most);
  return most <= 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "same_picture: %s\n", error.what());
  return 1;
}
