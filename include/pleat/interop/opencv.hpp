// Sharing memory with OpenCV's `cv::Mat`, without copies. It needs the core module of OpenCV 4 or later.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <memory>
#include <opencv2/core.hpp>
#include <pleat/interop/foreign.hpp>
#include <pleat/pleat.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// The element types that both libraries have.
inline constexpr std::array<std::pair<int, DType>, 8> opencv_depths{{{CV_8U, DType::uint8},
                                                                     {CV_8S, DType::int8},
                                                                     {CV_16U, DType::uint16},
                                                                     {CV_16S, DType::int16},
                                                                     {CV_32S, DType::int32},
                                                                     {CV_16F, DType::float16},
                                                                     {CV_32F, DType::float32},
                                                                     {CV_64F, DType::float64}}};

constexpr int opencv_depth(DType type) {
  for (const auto& [depth, own] : opencv_depths) {
    if (own == type) return depth;
  }
  return -1;
}

inline std::string name_of_depth(int depth) {
  for (const auto& [its_depth, type] : opencv_depths) {
    if (its_depth == depth) return name_of(type);
  }
  return cv::depthToString(depth);
}

/// Lets the reference count of a `cv::Mat` own a tensor's storage. OpenCV asks it only to release that.
class StorageAllocator final : public cv::MatAllocator {
 public:
  static void attach(cv::Mat& mat, std::shared_ptr<Storage> storage) {
    static const auto* const instance = new StorageAllocator;  // never destroyed, as a static Mat may outlive it
    auto counted = std::make_unique<cv::UMatData>(instance);
    counted->data = counted->origdata = mat.data;
    counted->size = mat.dataend - mat.data;
    counted->refcount = 1;
    counted->userdata = new std::shared_ptr<Storage>(std::move(storage));
    mat.u = counted.release();
  }

  void deallocate(cv::UMatData* counted) const override {
    delete static_cast<std::shared_ptr<Storage>*>(counted->userdata);
    delete counted;
  }

  cv::UMatData* allocate(int dims, const int* sizes, int type, void* data, size_t* steps, cv::AccessFlag access,
                         cv::UMatUsageFlags usage) const override {
    return cv::Mat::getStdAllocator()->allocate(dims, sizes, type, data, steps, access, usage);
  }
  bool allocate(cv::UMatData* counted, cv::AccessFlag access, cv::UMatUsageFlags usage) const override {
    return cv::Mat::getStdAllocator()->allocate(counted, access, usage);
  }
};

/// A `cv::Mat` whose channels are the last of these axes.
inline cv::Mat mat_over(void* data, DType type, const Dims& shape, const Dims& strides) {
  const int dims = shape.size() - 1;
  if (shape.back() < 1 || shape.back() > CV_CN_MAX) {
    fail("to_opencv: the last axis has the channels, of which there may be 1 to ", CV_CN_MAX, ", not ", shape.back());
  }
  std::array<int, max_rank> sizes{};
  std::array<size_t, max_rank + 1> steps{};
  int64_t least = 1;  // the stride at which an axis would just continue the next
  for (int axis = dims; axis >= 0; --axis) {
    if (shape[axis] > std::numeric_limits<int>::max()) fail("to_opencv: the extent ", shape[axis], " is not an int");
    const int64_t stride = shape[axis] > 1 && product(shape) > 0 ? strides[axis] : least;
    if (stride < least || (axis >= dims - 1 && stride != least)) {
      fail("to_opencv: a cv::Mat needs adjacent pixels, in rows that follow one another; use contiguous()");
    }
    sizes[axis] = static_cast<int>(shape[axis]);
    steps[axis] = stride * size_of(type);
    least = stride * shape[axis];
  }
  return {dims, sizes.data(), CV_MAKETYPE(opencv_depth(type), sizes[dims]), data, steps.data()};
}

}  // namespace PLEAT_DETAIL

/// A tensor over the memory of a `cv::Mat`, or of a region of one. It keeps that memory alive if the `cv::Mat` does.
/// The channels are its last axis, which may be left out of `Rank` if there is just one: an image has rank 3 or 2.
template <class T, int Rank>
Tensor<T, Rank> from_opencv(const cv::Mat& mat) {
  if (mat.data == nullptr && mat.rows == 0 && mat.cols == 0)
    detail::fail<Error>("from_opencv: the cv::Mat is unset, as after a failed imread");
  detail::Dims shape;
  detail::Dims strides;
  for (int axis = 0; axis < mat.dims; ++axis) {
    shape.push_back(mat.size[axis]);
    strides.push_back(static_cast<int64_t>(mat.step1(axis)));
  }
  if (Rank != mat.dims || mat.channels() > 1) {
    shape.push_back(mat.channels());
    strides.push_back(1);
  }
  if (shape.size() != Rank) {
    detail::fail("from_opencv: with its channels the cv::Mat has shape ", shape, ", which is not of rank ", Rank);
  }
  return detail::adopt<T, Rank>("from_opencv", {mat.data, detail::name_of_depth(mat.depth()), shape, strides, cpu,
                                                std::make_shared<cv::Mat>(mat)});
}

/// A `cv::Mat` over the memory of a tensor on the CPU, or over the values of a lazy expression, which keeps that memory
/// alive. From rank 3 on, the last axis has the channels. Rank 2 has one channel, and rank 1 is a column.
template <Expression E>
cv::Mat to_opencv(const E& x) {
  constexpr detail::DType type = detail::dtype_of<typename E::value_type>;
  static_assert(detail::opencv_depth(type) >= 0, "pleat: a cv::Mat cannot hold bool, int64_t or BFloat16; cast first");
  static_assert(!std::is_const_v<typename E::Stored>, "pleat: OpenCV has no read-only matrices; use clone()");
  if (!x.device().is_cpu()) detail::fail<DeviceError>("to_opencv: the tensor is on ", x.device(), "; use to(cpu)");
  const auto values = x.eval();
  detail::Dims shape(values.shape());
  detail::Dims strides(values.strides());
  while (shape.size() < 3) {
    shape.push_back(1);
    strides.push_back(1);
  }
  cv::Mat mat = detail::mat_over(values.data(), type, shape, strides);
  detail::StorageAllocator::attach(mat, detail::Trees::of(values).storage);
  return mat;
}

}  // namespace pleat
