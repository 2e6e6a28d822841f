// Copies of images whose pixels or channels are mirrored or thinned out, against a plain loop.
#include <vector>

#include "support/allocations.hpp"
#include "support/values.hpp"

using namespace test;

TEST_CASE_TEMPLATE("short rows are copied whole, and nothing around them is touched", T, uint8_t, int16_t, float) {
  Random random(3);
  for (int round = 0; round < 400; ++round) {
    const int64_t pixels = random.between(1, 700);
    const int64_t channels = random.between(1, 5);
    const int64_t channel_step = random.between(1, 2);
    const int64_t pixel_step = random.between(1, 11);
    const bool mirrored = random.one_in(2);
    const bool swapped = random.one_in(2);
    INFO(pixels, " of ", channels, " by ", pixel_step, ", ", channel_step, "; flips ", mirrored, swapped);

    // No element is spare, so the sanitizers see any read past the ends.
    std::vector<T> source((pixels - 1) * pixel_step + (channels - 1) * channel_step + 1);
    for (T& element : source) element = static_cast<T>(random.below(100));
    std::vector<T> expected(pixels * channels + 64, 101);
    std::vector<T> actual = expected;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        expected[pixel * channels + channel] = source[(mirrored ? pixels - 1 - pixel : pixel) * pixel_step +
                                                      (swapped ? channels - 1 - channel : channel) * channel_step];
      }
    }

    // Flipping a last axis of one element changes nothing.
    const auto image = borrow(source.data(), Shape{pixels, channels, 1}, Shape{pixel_step, channel_step, 1});
    borrow(actual.data(), Shape{pixels, channels, 1}).copy_(image.flip(mirrored ? 0 : 2).flip(swapped ? 1 : 2));
    CHECK(actual == expected);
  }
}

TEST_CASE("the channels of many pixels are summed in long rows") {
  for (const int64_t count : {1024, 1111, 5000}) {
    const Tensor x = sample<uint8_t>(2, count, 3);
    const Tensor sums = zeros<int64_t>(2, 3);
    for (int64_t i = 0; i < x.numel(); ++i) sums.at(i / (3 * count), i % 3) += x.data()[i];
    CHECK_VALUES(x.sum(1), sums);
    CHECK_VALUES(cast<float>(x).sum(0, 1), cast<float>(sums.sum(0)));
  }
}

TEST_CASE("bytes are looked up and counted as they are") {
  const Tensor x = sample<uint8_t>(31, 45);
  x.at(30, 44) = 255;
  const Tensor table = sample<int16_t>(256);
  const Tensor found = empty<int16_t>(x.shape());
  const Tensor counts = zeros<int64_t>(256);
  for (int64_t i = 0; i < x.numel(); ++i) found.data()[i] = table.data()[x.data()[i]], ++counts.data()[x.data()[i]];
  CHECK_VALUES(table(cast<int32_t>(x)), found);
  CHECK_VALUES(table(cast<int64_t>(x.t())), found.t());
  CHECK_VALUES(x.flatten().bincount(), counts);
  CHECK_THROWS_AS(table.narrow(0, 0, 255)(cast<int32_t>(x)).eval(), IndexError);
}

TEST_CASE("small and large tensors begin on a cache line") {
  for (const int64_t count : {1, 1000, 70'000, 3'000'001})
    CHECK_EQ(reinterpret_cast<uintptr_t>(empty<uint8_t>(count).data()) % 64, 0);
}

TEST_CASE("many small tensors are joined without a plan") {
  const Tensor all = sample(3, 4000, 2);
  std::vector<Tensor<float, 3>> parts;
  for (int64_t first = 0, count = 0; first < 4000; first += count) {
    count = std::min<int64_t>(std::ssize(parts) % 5, 4000 - first);
    parts.push_back(all.narrow(1, first, count).clone());
  }
  Tensor joined = zeros(all.shape());
  CHECK_LT(bytes_allocated_in([&] { joined.copy_(cat(parts, 1)); }), 500 * std::ssize(parts));
  CHECK_VALUES(joined, all);

  // These overlap their result.
  const Tensor line = all.flatten().narrow(0, 0, 100).clone();
  std::vector<Tensor<float, 1>> backwards;
  for (int64_t i = 99; i >= 0; --i) backwards.push_back(line.narrow(0, i, 1));
  CHECK_VALUES(line.copy_(cat(backwards)), all.flatten().narrow(0, 0, 100).flip(0));
}

TEST_CASE_TEMPLATE("channels are joined into pixels and taken apart again", T, uint8_t, int16_t, float) {
  Random random(4);
  for (int round = 0; round < 200; ++round) {
    const int64_t pixels = random.between(1, 700);
    std::vector<Tensor<T, 2>> parts;
    for (int count = 2 + random.below(3); count > 0; --count)
      parts.push_back(sample<T>(pixels + count, random.one_in(3) ? 3 : 1)(Slice{count}));
    std::vector<T> expected;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (const auto& part : parts) expected.insert(expected.end(), &part.at(pixel, 0), &part.at(pixel, -1) + 1);
    }
    INFO("round ", round);
    const Tensor joined = cat(parts, 1);
    CHECK(joined.to_vector() == expected);
    CHECK(joined.t().contiguous().t().to_vector() == expected);
  }
}

TEST_CASE_TEMPLATE("whole pixels are picked along either axis", T, uint8_t, int16_t, float, double) {
  Random random(1);
  manual_seed(1);
  for (int trial = 0; trial < 40; ++trial) {
    INFO("trial ", trial);
    const Tensor x = cast<T>(randint(0, 256, random.between(1, 40), random.between(1, 90), random.between(1, 5)));
    const int axis = random.below(2);
    const int64_t count = random.between(1, 200);
    // Picks in order are near one another, as those of a resize are.
    const Tensor shuffled = randint(0, x.size(axis), count);
    const Tensor picks = random.one_in(3) ? shuffled : shuffled.sort(0).values;
    const Tensor found = x.index_select(axis, picks);
    const Tensor expected = empty_like(found);
    for (int64_t i = 0; i < count; ++i) expected.select(axis, i) = x.select(axis, picks.at(i));
    CHECK_VALUES(found, expected);
  }
}
