// The memory behind tensors and scratch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <pleat/core/device.hpp>
#include <pleat/core/error.hpp>

namespace pleat::detail {

/// A cache line, and the widest vector.
inline constexpr std::align_val_t alignment{64};

struct FreeAligned {
  void operator()(std::byte* bytes) const { ::operator delete(bytes, alignment); }
};
using Bytes = std::unique_ptr<std::byte, FreeAligned>;

inline Bytes allocate_bytes(int64_t size) {
  try {
    return Bytes(static_cast<std::byte*>(::operator new(size, alignment)));
  } catch (const std::bad_alloc&) {
    fail<DeviceError>("out of memory: cannot allocate ", size, " bytes on the CPU");
  }
}

/// The bytes that a tensor and its views may address.
struct Storage {
  std::byte* data;
  int64_t size;
  Device device;
  Bytes owned;  // null if the bytes are borrowed
};

inline std::shared_ptr<Storage> allocate_storage(int64_t size, Device device) {
  Bytes bytes = allocate_bytes(size);
  std::byte* data = bytes.get();
  return std::make_shared<Storage>(Storage{data, size, device, std::move(bytes)});
}

}  // namespace pleat::detail
