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
  std::shared_ptr<void> owner;  // null if the bytes are borrowed
};

inline std::shared_ptr<Storage> allocate_storage(int64_t size, Device device) {
  std::shared_ptr<void> owner = device.is_cpu() ? allocate_bytes(size) : Devices::backend(device).allocate(size);
  auto* data = static_cast<std::byte*>(owner.get());
  return std::make_shared<Storage>(Storage{data, size, device, std::move(owner)});
}

/// Copies bytes between two different devices.
inline void transfer(void* to, Device target, const void* from, Device source, int64_t size) {
  if (source.is_cpu()) return Devices::backend(target).upload(to, from, size);
  if (target.is_cpu()) return Devices::backend(source).download(to, from, size);
  Devices::backend(target).fetch(to, Devices::backend(source), from, size);
}

}  // namespace pleat::detail
