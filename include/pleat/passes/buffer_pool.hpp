// How both back ends let a temporary take over the memory of one that is no longer read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/core/linkage.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The buffers of the temporaries, which are numbered from 0.
class BufferPool {
 public:
  explicit BufferPool(std::vector<int64_t>& sizes) : sizes_(sizes) {}

  /// The smallest free buffer that is large enough, or else the largest, which grows. A small temporary is kept from
  /// holding a buffer that a large one could use.
  int take(int64_t bytes) {
    const auto misfit = [&](int buffer) { return std::pair(sizes_[buffer] < bytes, std::abs(sizes_[buffer] - bytes)); };
    auto best = free_.end();
    for (auto each = free_.begin(); each != free_.end(); ++each) {
      if (sizes_[*each] / 8 <= bytes && (best == free_.end() || misfit(*each) <= misfit(*best))) best = each;
    }
    if (best == free_.end()) {
      sizes_.push_back(bytes);
      return static_cast<int>(sizes_.size()) - 1;
    }
    const int buffer = *best;
    free_.erase(best);
    sizes_[buffer] = std::max(sizes_[buffer], bytes);
    return buffer;
  }

  void give_back(int buffer) { free_.push_back(buffer); }

 private:
  std::vector<int64_t>& sizes_;
  std::vector<int> free_;
};

}  // namespace pleat::PLEAT_DETAIL
