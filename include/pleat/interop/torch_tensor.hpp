// Sharing tensors with libtorch, without copies.
#pragma once

#include <ATen/ATen.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <pleat/interop/foreign.hpp>
#include <string>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

/// In the order of `DType`.
inline constexpr std::array torch_types{at::kBool, at::kByte, at::kChar,     at::kUInt16, at::kShort, at::kInt,
                                        at::kLong, at::kHalf, at::kBFloat16, at::kFloat,  at::kDouble};

template <class T>
inline constexpr at::ScalarType torch_type = torch_types[static_cast<int>(dtype_of<T>)];

inline std::string name_of(at::ScalarType type) {
  const auto* found = std::find(torch_types.begin(), torch_types.end(), type);
  return found == torch_types.end() ? c10::toString(type) : name_of(static_cast<DType>(found - torch_types.begin()));
}

inline at::Device torch_device(Device device) {
  return device.is_cpu() ? at::Device(at::kCPU) : at::Device(at::kCUDA, static_cast<at::DeviceIndex>(device.index()));
}

/// PyTorch's current `cudaStream_t`, asked for in a way that needs none of its CUDA headers or libraries.
template <class Stream = c10::Stream>
void* current_stream(at::Device gpu) {
  const Stream stream = c10::impl::VirtualGuardImpl(gpu.type()).getStream(gpu);
  if constexpr (requires { stream.native_handle(); }) {
    return stream.native_handle();
  } else {
    fail<DeviceError>("a tensor on ", gpu, " can be shared only with PyTorch 2.11 or later");
  }
}

inline Foreign foreign_from(const std::string& operation, const at::Tensor& x) {
  if (!x.defined()) fail<Error>(operation, ": the tensor is undefined");
  if (!x.is_cpu() && !x.is_cuda()) fail<DeviceError>(operation, ": ", x.device(), " is neither the CPU nor CUDA");
  if (x.layout() != at::kStrided || x.is_nested()) fail<Error>(operation, ": the tensor is not dense");
  if (x.is_neg()) fail<Error>(operation, ": the tensor's negation is pending; use resolve_neg()");
  if (x._is_zerotensor()) fail<Error>(operation, ": the tensor is zeros that have no memory; use clone()");
  if (x._fw_grad(0).defined()) fail<Error>(operation, ": the tensor has a tangent, which would be lost; use detach()");
  if (x.requires_grad() && at::GradMode::is_enabled()) {
    fail<Error>(operation, ": the tensor requires a gradient, which would be lost; use torch_function, or detach()");
  }
  // The storage is held rather than the tensor, which `set_` can point elsewhere.
  return {.data = x.data_ptr(),
          .type = name_of(x.scalar_type()),
          .shape = x.sizes(),
          .strides = x.strides(),
          .device = x.is_cpu() ? cpu : foreign_gpu(operation.c_str(), x.get_device(), current_stream(x.device())),
          .owner = std::make_shared<at::Storage>(x.storage())};
}

}  // namespace PLEAT_DETAIL

/// A tensor that shares the memory of `x`, and keeps it alive unless PyTorch moves it, as `resize_` may. On CUDA, it is
/// on PyTorch's current stream.
template <class T, int Rank>
Tensor<T, Rank> from_torch(const at::Tensor& x) {
  return detail::adopt<T, Rank>("from_torch", detail::foreign_from("from_torch", x));
}

/// Shares a tensor's memory, or the values of a lazy expression, and keeps that alive. On CUDA, the values are ready
/// for work on PyTorch's current stream.
template <Expression E>
at::Tensor to_torch(const E& x) {
  static_assert(!std::is_const_v<typename E::Stored>, "pleat: PyTorch has no read-only tensors; use clone()");
  const auto values = x.eval();
  const auto strides = values.strides();
  if (std::any_of(strides.begin(), strides.end(), [](int64_t stride) { return stride < 0; })) {
    detail::fail("to_torch: PyTorch cannot hold the negative strides ", strides, "; use contiguous()");
  }
  const at::Device device = detail::torch_device(x.device());
  if (device.is_cuda()) detail::hand_over(values, detail::current_stream(device));
  const auto keep_alive = [values](void* /*data*/) {};
  return at::from_blob(values.data(), values.shape(), strides, keep_alive,
                       at::device(device).dtype(detail::torch_type<typename E::value_type>), device);
}

}  // namespace pleat
