// The memory of one stream, and the moment at which each block of it may be reused.
//
//   from the pool                          is freed in the stream's order, with no wait
//   from cudaMalloc, or another library's  is given back after a wait for the stream
//   exported, or a CUDA graph's            goes to the card's quarantine
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <pleat/cuda/runtime/card.hpp>
#include <pleat/cuda/runtime/stream_handle.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class Allocator {
 public:
  Allocator(const Card& card, StreamHandle stream) : card_(card), stream_(stream) {}

  std::shared_ptr<void> allocate(int64_t size) {
    const OnDevice current(card_.index);
    if (stream_.is_capturing()) return allocate_for_graph(size);
    if (card_.quarantine.is_full()) card_.quarantine.clear();
    if (card_.quarantine.empty()) return new_block(size, Users::stream);
    try {
      return new_block(size, Users::stream);
    } catch (const DeviceError&) {
      card_.quarantine.clear();
      return new_block(size, Users::stream);
    }
  }

  std::shared_ptr<void> hold(std::shared_ptr<void> owner) {
    const OnDevice current(card_.index);
    if (card_.quarantine.is_full() && !stream_.is_capturing()) card_.quarantine.clear();
    void* address = owner.get();
    return track(address, {0, Users::stream, std::move(owner)});
  }

  /// Memory that was neither allocated nor held here follows the rules of its owner.
  void mark_exported(const void* address, int64_t size) {
    const std::lock_guard lock(mutex_);
    const auto entry = blocks_.find(address);
    if (entry == blocks_.end()) return;
    entry->second.users = Users::anyone;
    entry->second.size = std::max(entry->second.size, size);
  }

 private:
  enum class Users { stream, graph, anyone };

  struct Block {
    int64_t size;
    Users users;
    std::shared_ptr<void> owner;  // null if the block is the pool's
  };

  /// The blocks that were allocated during a capture. The CUDA graph owns them.
  struct Capture {
    unsigned long long id;
    std::vector<std::shared_ptr<void>> blocks{};
  };

  std::shared_ptr<void> new_block(int64_t size, Users users) {
    const bool pooled = card_.pool != nullptr && users == Users::stream;
    const size_t bytes = std::max<int64_t>(size, 1);
    void* memory = nullptr;
    check(pooled ? cudaMallocFromPoolAsync(&memory, bytes, card_.pool, stream_.get()) : cudaMalloc(&memory, bytes),
          "allocate ", size, " bytes on cuda:", card_.index);
    return track(memory, {size, users, pooled ? nullptr : std::shared_ptr<void>(memory, cudaFree)});
  }

  std::shared_ptr<void> track(void* address, Block block) {
    std::unique_lock lock(mutex_);
    blocks_.emplace(address, std::move(block));
    lock.unlock();
    return {address, [this](void* unused) { release(unused); }};
  }

  void release(void* address) noexcept {
    std::unique_lock lock(mutex_);
    Block block = std::move(blocks_.extract(address).mapped());
    lock.unlock();
    if (block.users == Users::stream && freed_in_order(address, block)) return;
    card_.quarantine.add(block.owner ? std::move(block.owner) : std::shared_ptr<void>(address, cudaFree), block.size);
  }

  /// It fails during a capture, and at the end of the process, when the runtime may be gone already.
  bool freed_in_order(void* address, Block& block) const try {
    const OnDevice current(card_.index);
    if (stream_.is_capturing()) return false;
    check(block.owner ? cudaStreamSynchronize(stream_.get()) : cudaFreeAsync(address, stream_.get()), "free memory");
    block.owner.reset();
    return true;
  } catch (const DeviceError&) {
    return false;
  }

  /// An allocation that is a node of the graph must be freed before each further launch, so no tensor could outlive
  /// the capture. This is ordinary memory. What the capture has finished with, it uses again.
  std::shared_ptr<void> allocate_for_graph(int64_t size) {
    const std::shared_ptr<Capture> capture = current_capture();
    std::unique_lock lock(mutex_);
    for (const std::shared_ptr<void>& memory : capture->blocks) {
      const Block& block = blocks_.at(memory.get());
      const bool fits = size <= block.size && block.size / 2 <= size;
      if (fits && memory.use_count() == 1 && block.users == Users::graph) return memory;
    }
    lock.unlock();
    const std::shared_ptr<void> memory = new_block(size, Users::graph);
    lock.lock();
    return capture->blocks.emplace_back(memory);
  }

  std::shared_ptr<Capture> current_capture() {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long id = 0;
    cudaGraph_t graph = nullptr;
    check(cudaStreamGetCaptureInfo(stream_.get(), &status, &id, &graph), "find the graph that is being captured");
    if (status != cudaStreamCaptureStatusActive) fail<DeviceError>("CUDA: an earlier call has spoilt the capture");

    std::unique_lock lock(mutex_);
    const std::shared_ptr<Capture> previous = capture_.lock();
    const auto capture = previous && previous->id == id ? previous : std::make_shared<Capture>(Capture{id});
    capture_ = capture;
    lock.unlock();
    if (capture != previous) give_to(graph, capture);
    return capture;
  }

  /// CUDA lets go of `owner` when the graph and its instances have been destroyed, and their launches have ended.
  static void give_to(cudaGraph_t graph, const std::shared_ptr<void>& owner) {
    const auto destroy = [](void* copy) { delete static_cast<std::shared_ptr<void>*>(copy); };
    cudaUserObject_t object = nullptr;
    check(cudaUserObjectCreate(&object, new std::shared_ptr<void>(owner), +destroy, 1, cudaUserObjectNoDestructorSync),
          "give memory to a graph");
    check(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove), "give memory to a graph");
  }

  const Card& card_;
  StreamHandle stream_;
  std::mutex mutex_;  // It is never held during a call to CUDA, whose callbacks take it.
  std::unordered_map<const void*, Block> blocks_;
  std::weak_ptr<Capture> capture_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
