// The gradients of long windows, whose folds the planner rewrites.
#include "support/gradients.hpp"

using namespace test;

TEST_CASE("the gradient of a map of long windows") {
  const Tensor x = sample<double>(2, 150);
  const Tensor y = sample<double>(40);
  const Torch torch(x, y);
  for (const int step : {1, 3}) {
    const auto windows = [&](const auto& all) { return all.unfold(1, 40, step); };
    const std::string same = text("x.unfold(1, 40, ", step, ")");
    CHECK_GRADIENT(same + ".sin().square().mean(2)", windows(x).sin().square().mean(2));
    CHECK_GRADIENT("(" + same + ".sin() * y).sum(2)", (windows(x).sin() * y).sum(2));
    CHECK_GRADIENT(same + ".logsumexp(2)", windows(x).logsumexp(2));
  }
}

TEST_CASE("an element that is in no window has no gradient, whatever its slope") {
  const Tensor x = sample<double>(1, 33);
  x.at(0, 32) = test::nan;
  const Tensor y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("x.unfold(1, 8, 2).square().sum(2)", x.unfold(1, 8, 2).square().sum(2));
}

TEST_CASE("the gradient of borders that are narrow, wide, lopsided or cropped") {
  const Tensor x = sample<double>(1, 13, 16);
  const Tensor y = sample<double>(1);
  const Torch torch(x, y);
  for (const auto& [mode, name] :
       {std::pair{PadMode::reflect, "reflect"}, {PadMode::replicate, "replicate"}, {PadMode::circular, "circular"}}) {
    const auto check = [&, mode = mode, name = name](int left, int right, int top, int bottom) {
      CHECK_GRADIENT(text("F.pad(x, (", left, ", ", right, ", ", top, ", ", bottom, "), '", name, "')"),
                     nn::pad(x, {left, right, top, bottom}, mode));
    };
    check(2, 3, 1, 1);
    check(0, 4, 3, 0);
    check(9, 1, 6, 6);
    check(-2, 2, 2, -1);
  }
}
