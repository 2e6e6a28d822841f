// The memory behind tensors and scratch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <pleat/core/device.hpp>
#include <pleat/core/error.hpp>
#include <pleat/core/spare_blocks.hpp>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace pleat::PLEAT_DETAIL {

/// A cache line, and the widest vector.
inline constexpr size_t alignment = 64;

struct FreeAligned {
  void* block = nullptr;  // in which the bytes lie, if they are not one of their own
  size_t size = 0;

  void operator()(std::byte* bytes) const {
    // In a conditional expression, clang++ 14 would make both calls.
    if (block != nullptr) return common_detail::spare_blocks.give(block, size);
    ::operator delete (bytes, std::align_val_t{alignment});
  }
};
using Bytes = std::unique_ptr<std::byte, FreeAligned>;

/// Faulting small pages in costs more than most layers do.
inline void ask_for_huge_pages([[maybe_unused]] std::byte* data, [[maybe_unused]] size_t size) {
#ifdef __linux__
  constexpr size_t page = 2 << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(data) % page;
  if (size >= 2 * page) madvise(data + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
#endif
}

/// Large blocks are padded and aligned here. glibc would not reuse a freed block for an aligned one of the same size,
/// and the heap of a training loop would grow to several times its tensors.
inline Bytes aligned_bytes(size_t size) {
  if (size < size_t{64} << 10)
    return Bytes(static_cast<std::byte*>(::operator new (size, std::align_val_t{alignment})));
  size = common_detail::SpareBlocks::rounded(size);
  auto* block = static_cast<std::byte*>(common_detail::spare_blocks.take(size));
  if (block == nullptr) {
    block = static_cast<std::byte*>(::operator new(size + alignment));
    ask_for_huge_pages(block, size);
  }
  return Bytes(block + -reinterpret_cast<uintptr_t>(block) % alignment, {block, size});
}

inline Bytes allocate_bytes(int64_t size) {
  try {
    return aligned_bytes(size);
  } catch (const std::bad_alloc&) {
    if (!common_detail::spare_blocks.clear())
      fail<DeviceError>("out of memory: cannot allocate ", size, " bytes on the CPU");
    return allocate_bytes(size);
  }
}

/// The bytes that a tensor and its views may address.
struct Storage {
  std::byte* data;
  int64_t size;
  std::shared_ptr<void> owner;  // null if the bytes are borrowed
};

inline std::shared_ptr<Storage> allocate_storage(int64_t size, Device device) {
  std::shared_ptr<void> owner = device.is_cpu() ? allocate_bytes(size) : Devices::backend(device).allocate(size);
  auto* data = static_cast<std::byte*>(owner.get());
  return std::make_shared<Storage>(Storage{data, size, std::move(owner)});
}

/// Copies bytes between two different devices.
inline void transfer(void* to, Device target, const void* from, Device source, int64_t size) {
  if (source.is_cpu()) return Devices::backend(target).upload(to, from, size);
  if (target.is_cpu()) return Devices::backend(source).download(to, from, size);
  Devices::backend(target).fetch(to, Devices::backend(source), from, size);
}

}  // namespace pleat::PLEAT_DETAIL
