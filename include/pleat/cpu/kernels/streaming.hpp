// Stores that go around the cache. An ordinary store first reads its line from memory, which doubles the traffic of a
// result that is too large to stay in the cache anyway.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <pleat/core/layout.hpp>
#include <pleat/cpu/kernels/copies.hpp>

namespace pleat::PLEAT_DETAIL {

/// For rows that are adjacent bytes on both sides. Only whole lines can be streamed; the ends of the rows follow.
[[gnu::flatten]] inline void stream_rows(const Block& block) {
  const int64_t bytes = block.columns;
  const auto for_each_row = [&](const auto& use) {
    for_each_plane(block, [&](const Plane& plane) {
      for (int64_t row = 0; row < plane.rows; ++row) {
        std::byte* const target = plane.target(row);
        const int64_t head = std::min<int64_t>(-reinterpret_cast<uintptr_t>(target) % cache_line, bytes);
        use(plane.source(row), target, Range{head, bytes - (bytes - head) % cache_line});
      }
    });
  };
  Prefetcher prefetcher;
  for_each_row([&](const std::byte* source, std::byte* target, Range lines) {
    if (lines.begin > 0) __builtin_prefetch(target, 1);
    if (lines.end < bytes) __builtin_prefetch(target + lines.end, 1);
    for (int64_t at = lines.begin; at < lines.end; at += vector_bytes) {
      prefetcher.step(2);
      stream(target + at, read<Vector<int32_t>>(source + at));
    }
  });
  for_each_row([&](const std::byte* source, std::byte* target, Range lines) {
    if (lines.begin > 0) std::memcpy(target, source, lines.begin);
    if (lines.end < bytes) std::memcpy(target + lines.end, source + lines.end, bytes - lines.end);
  });
}

}  // namespace pleat::PLEAT_DETAIL
