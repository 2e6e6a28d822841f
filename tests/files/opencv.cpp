// Sharing memory with OpenCV, whose own functions give the expected values.
#include <pleat/interop/opencv.hpp>

#include "plain.hpp"

using namespace test;

namespace {

cv::Mat noise(int rows, int columns, int type) {
  cv::Mat mat(rows, columns, type);
  cv::RNG(1).fill(mat, cv::RNG::UNIFORM, 0, 100);
  return mat;
}

bool identical(const cv::Mat& a, const cv::Mat& b) {
  return a.type() == b.type() && a.size == b.size && cv::norm(a, b, cv::NORM_INF) == 0;
}

}  // namespace

TEST_CASE_TEMPLATE("a region with channels goes to pleat and back without a copy", T, uint8_t, int8_t, uint16_t,
                   int16_t, int32_t, float, double) {
  using Pixel = cv::Vec<T, 3>;
  const cv::Mat region = noise(6, 7, cv::traits::Type<Pixel>::value)(cv::Rect(2, 1, 4, 3));
  const auto x = from_opencv<T, 3>(region);
  CHECK_EQ(x.shape(), Shape{3, 4, 3});
  CHECK_EQ(x.strides(), Shape{21, 3, 1});
  CHECK_EQ(&x.at(2, 3, 1), &region.at<Pixel>(2, 3)[1]);
  const cv::Mat back = to_opencv(x);
  CHECK(identical(back, region));
  CHECK_EQ(back.data, region.data);
  CHECK_FALSE(back.isContinuous());
}

TEST_CASE("one channel may have an axis or none, and a cv::Mat may have more than two axes") {
  const cv::Mat grey = noise(3, 5, CV_32F);
  CHECK_EQ(from_opencv<const float, 3>(grey).shape(), Shape{3, 5, 1});
  CHECK(identical(to_opencv(from_opencv<float, 2>(grey).t() + 0), grey.t()));
  CHECK(identical(to_opencv(from_opencv<float, 2>(grey).select(1, 2)), grey.col(2)));
  CHECK(identical(to_opencv(tensor(2.5)), cv::Mat(1, 1, CV_64F, 2.5)));
  CHECK_EQ(to_opencv(empty(0, 4)).size(), cv::Size(4, 0));

  const cv::Mat volume = to_opencv(counting().view(2, 3, 2, 2));
  CHECK_EQ(volume.at<cv::Vec2f>(1, 2, 0)[1], 21);
  CHECK_EQ(plain(from_opencv<float, 4>(volume)), plain(counting().view(2, 3, 2, 2)));

  cv::Mat half;
  cv::Mat(1, 2, CV_32F, 1.5).convertTo(half, CV_16F);
  CHECK_EQ(plain(from_opencv<Half, 2>(half)), Plain({1, 2}, {1.5, 1.5}));
}

TEST_CASE("each library writes into the other's memory") {
  cv::Mat image = cv::Mat::zeros(4, 4, CV_8UC3);
  from_opencv<uint8_t, 3>(image(cv::Rect(1, 1, 2, 3)))(ellipsis, 2) = 5;
  CHECK_EQ(cv::sum(image), cv::Scalar(0, 0, 30));

  const Tensor<float, 2> x = zeros(2, 3);
  cv::add(cv::Mat::eye(2, 2, CV_32F), 1, to_opencv(x.narrow(1, 1, 2)));
  CHECK_EQ(plain(x), Plain({2, 3}, {0, 2, 1, 0, 1, 2}));
}

TEST_CASE("shared memory lives as long as either side uses it") {
  const cv::Mat owner = noise(4, 4, CV_32F);
  auto x = from_opencv<float, 2>(owner);
  CHECK_EQ(owner.u->refcount, 2);
  cv::Mat row = to_opencv(std::exchange(x, {})).row(1);
  CHECK_EQ(owner.u->refcount, 2);
  CHECK(identical(row, owner.row(1)));
  row.create(9, 9, CV_8U);
  CHECK_EQ(owner.u->refcount, 1);

  const cv::Mat kept = to_opencv(counting().view(4, 6));
  CHECK_EQ(cv::sum(kept.getUMat(cv::ACCESS_READ))[0], 23 * 24 / 2);
}

TEST_CASE("what OpenCV and pleat cannot share is refused") {
  const cv::Mat colour = noise(2, 4, CV_8UC3);
  CHECK_SAYS(Error, "from_opencv: the tensor holds uint8, not float32", from_opencv<float, 3>(colour));
  CHECK_SAYS(ShapeError, "has shape [2, 4, 3], which is not of rank 2", from_opencv<uint8_t, 2>(colour));
  CHECK_SAYS(Error, "the cv::Mat is unset", from_opencv<uint8_t, 3>(cv::Mat()));
  cv::Mat released = colour;
  released.release();
  CHECK_SAYS(Error, "the cv::Mat is unset", from_opencv<uint8_t, 3>(released));
  CHECK_SAYS(ShapeError, "use contiguous()", to_opencv(counting().permute(1, 2, 0)));
  CHECK_SAYS(ShapeError, "use contiguous()", to_opencv(counting().narrow(2, 0, 3)));
  CHECK_SAYS(ShapeError, "use contiguous()", to_opencv(empty(1, 4).expand(3, 4)));
  CHECK_SAYS(ShapeError, "the last axis has the channels", to_opencv(empty(3, 2, 600)));
  CHECK_SAYS(ShapeError, "4294967296 is not an int", to_opencv(empty(int64_t{1} << 32, 0)));
}
