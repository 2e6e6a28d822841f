// Which products the CPU runs with an online softmax. See passes/fuse_softmax.hpp.
#pragma once

#include <cstdint>
#include <pleat/cpu/schedule/split_reductions.hpp>
#include <pleat/passes/fuse_softmax.hpp>

namespace pleat::PLEAT_DETAIL {

inline bool suits_online_softmax(const Builder& builder, const Stage& product, const Softmax& softmax) {
  const auto& target = builder.target_as<CpuTarget>();
  // Rows of one chunk are whole in the cache anyway, and separate sweeps over them are a little faster.
  if (softmax.is_rounded || product.taps() <= target.chunk_taps) return false;
  // Threads share out the rows. If those are few and long, they had better share out the taps.
  constexpr int64_t few_rows = 16;
  const int64_t rows = distinct_reads(product, softmax.scores) / product.taps();
  return rows > few_rows || parts_wanted(product, target) == 1;
}

}  // namespace pleat::PLEAT_DETAIL
