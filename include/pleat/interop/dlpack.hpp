// Sharing tensors through DLPack, without copies. It needs <dlpack/dlpack.h>, 0.6 or later.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <memory>
#include <pleat/interop/foreign.hpp>
#include <pleat/pleat.hpp>
#include <string>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

// These are told by their members, and two numbers are spelled out, because DLPack before 1.0 lacks their names.

template <class M>
concept ManagedTensor = std::is_same_v<decltype(M::dl_tensor), DLTensor>;

template <class M>
concept Versioned = requires(M managed) {
  managed.version;
};

inline constexpr uint8_t dlpack_bool = 6;
inline constexpr uint64_t dlpack_read_only = 1;

template <class T>
constexpr DLDataType dlpack_type() {
  const int code = std::is_same_v<T, bool>       ? int{dlpack_bool}
                   : std::is_same_v<T, BFloat16> ? kDLBfloat
                   : Floating<T>                 ? kDLFloat
                   : std::is_signed_v<T>         ? kDLInt
                                                 : kDLUInt;
  return {static_cast<uint8_t>(code), 8 * sizeof(T), 1};
}

inline std::string name_of(DLDataType type) {
  constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  std::string name = type.code < kinds.size() ? text(kinds[type.code], +type.bits) : text("type code ", +type.code);
  if (name == "bool8") name = "bool";
  return type.lanes == 1 ? name : text("vectors of ", type.lanes, ' ', name);
}

inline Device device_from(DLDevice device, void* stream) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
      return cpu;
    case kDLCUDA:
    case kDLCUDAManaged:
      return foreign_gpu("from_dlpack", device.device_id, stream);
    default:
      fail<DeviceError>("from_dlpack: device type ", +device.device_type, " is neither the CPU nor CUDA");
  }
}

inline Foreign foreign_from(const DLTensor& tensor, void* stream, std::shared_ptr<void> owner) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) fail("from_dlpack: the tensor has no shape");
  const auto rank = static_cast<size_t>(tensor.ndim);
  const Device device = device_from(tensor.device, stream);
  return {.data = tensor.data == nullptr ? nullptr : static_cast<const std::byte*>(tensor.data) + tensor.byte_offset,
          .type = name_of(tensor.dtype),
          .shape = {tensor.shape, rank},
          .strides = {tensor.strides, tensor.strides == nullptr ? 0 : rank},
          .device = device,
          .owner = device.is_cpu() ? std::move(owner) : Devices::backend(device).hold(std::move(owner))};
}

/// A managed tensor, with all that it points to.
template <class Managed, class T, int Rank>
struct Exported {
  explicit Exported(const Tensor<T, Rank>& source) : tensor(source), shape(source.shape()), strides(source.strides()) {
    const Device device = tensor.device();
    managed.dl_tensor = {.data = tensor.numel() == 0 ? nullptr : const_cast<std::remove_const_t<T>*>(tensor.data()),
                         .device = device.is_cpu() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, device.index()},
                         .ndim = Rank,
                         .dtype = dlpack_type<std::remove_const_t<T>>(),
                         .shape = shape.data(),
                         .strides = strides.data(),
                         .byte_offset = 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { delete static_cast<Exported*>(self->manager_ctx); };
    if constexpr (Versioned<Managed>) {
      managed.version = {1, 0};
      managed.flags = std::is_const_v<T> ? dlpack_read_only : 0;
    }
  }

  Tensor<T, Rank> tensor;
  Shape<Rank> shape;
  Shape<Rank> strides;
  Managed managed{};
};

}  // namespace PLEAT_DETAIL

/// A tensor over the memory of a `DLManagedTensor` or a `DLManagedTensorVersioned`. It takes `managed` over: the
/// deleter is called when the last tensor that shares the memory goes, or before an error is thrown.
/// A CUDA tensor will be used on `stream`, and that work ends before the deleter is called. The stream to name to the
/// producer is `cuda_device(index, stream).stream()`, which is 1 for the default one, as `__dlpack__` asks.
template <class T, int Rank, detail::ManagedTensor Managed>
Tensor<T, Rank> from_dlpack(Managed* managed, void* stream = nullptr) {
  if (managed == nullptr) detail::fail<Error>("from_dlpack: the pointer is null");
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  if constexpr (detail::Versioned<Managed>) {
    if (managed->version.major != 1) {
      detail::fail<Error>("from_dlpack: the tensor is of DLPack ", managed->version.major, ", and only 1 is known");
    }
    if ((managed->flags & detail::dlpack_read_only) != 0 && !std::is_const_v<T>) {
      detail::fail<Error>("from_dlpack: the tensor is read-only; ask for const elements");
    }
  }
  return detail::adopt<T, Rank>("from_dlpack", detail::foreign_from(managed->dl_tensor, stream, owner));
}

/// Shares a tensor's memory, or the values of a lazy expression, until the consumer calls the deleter.
/// `to_dlpack<DLManagedTensorVersioned>(x)` gives the newer form. On CUDA, the values are ready for work on `stream`.
template <detail::ManagedTensor Managed = DLManagedTensor, Expression E>
[[nodiscard]] Managed* to_dlpack(const E& x, void* stream = nullptr) {
  static_assert(detail::Versioned<Managed> || !std::is_const_v<typename E::Stored>,
                "pleat: a DLManagedTensor cannot be read-only; use to_dlpack<DLManagedTensorVersioned>, or clone()");
  const auto values = x.eval();
  detail::hand_over(values, stream);
  return &(new detail::Exported<Managed, typename E::Stored, E::rank>(values))->managed;
}

}  // namespace pleat
