// What pleat asks of a tensor that another library owns.
#pragma once

#include <cstdint>
#include <memory>
#include <pleat/tensor/stored.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Another library's tensor, in pleat's terms.
struct Foreign {
  const void* data;
  std::string type;  // as `name_of` spells it
  DimsRef shape;
  DimsRef strides;  // empty for row-major order
  Device device;
  std::shared_ptr<void> owner;
};

template <class T, int Rank>
Tensor<T, Rank> adopt(const char* operation, Foreign foreign) {
  const char* wanted = name_of(dtype_of<std::remove_const_t<T>>);
  if (foreign.type != wanted) fail<Error>(operation, ": the tensor holds ", foreign.type, ", not ", wanted);
  if (length(foreign.shape) != Rank) fail(operation, ": the tensor has rank ", foreign.shape.size(), ", not ", Rank);
  check_shape(operation, foreign.shape);
  if (reinterpret_cast<uintptr_t>(foreign.data) % alignof(T) != 0 && product(foreign.shape) > 0) {
    fail<Error>(operation, ": the tensor's address is not a multiple of ", alignof(T), ", as ", wanted, " needs");
  }
  const Dims strides = foreign.strides.empty() ? row_major_strides(foreign.shape) : Dims(foreign.strides);
  return adopt(operation, static_cast<T*>(const_cast<void*>(foreign.data)), to_shape<Rank>(foreign.shape),
               to_shape<Rank>(strides), foreign.device, std::move(foreign.owner));
}

/// `cuda_device`, without the need for CUDA in a program that never meets a GPU's tensor.
inline Device foreign_gpu(const char* operation, int index, void* stream) {
  if (Devices::open_cuda == nullptr) {
    fail<DeviceError>(operation, ": the tensor is on cuda:", index, "; include <pleat/cuda.hpp> and link pleat::cuda");
  }
  return Devices::open_cuda(index, stream);
}

/// Makes a tensor's values visible to a library that goes on with `stream`, and keeps its memory from being reused
/// while that library may read it. As in DLPack, a stream of -1 asks for no wait.
template <class T, int Rank>
void hand_over(const Tensor<T, Rank>& tensor, void* stream) {
  const Device device = tensor.device();
  if (device.is_cpu()) return;
  const Storage& storage = *Trees::of(tensor).storage;
  Devices::backend(device).mark_exported(storage.owner, storage.size);
  const bool ordered = device.stream() == (stream == nullptr ? default_stream() : stream);
  if (!ordered && reinterpret_cast<intptr_t>(stream) != -1) device.synchronize();
}

}  // namespace pleat::PLEAT_DETAIL
