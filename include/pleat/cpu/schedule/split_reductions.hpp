// Split reductions. A long reduction is cut into parts, if it has too few results to share among threads, is too long
// to sum well, or goes down the columns of a large table. The parts depend on the shape alone, so the result does not
// depend on the threads.
//
//   before:  y = sum(a < 1000000) x[a]
//   after:   t[p] = sum(a < 31250) x[31250 p + a];   y = sum(p < 32) t[p]
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/cpu/target.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/partial_reductions.hpp>

namespace pleat::PLEAT_DETAIL {

/// The shortest step of an operand's taps that goes past other results, or `max_elements` if none does.
inline int64_t row_of_columns(const Stage& stage, const Dims& steps) {
  const auto least_above = [&](int64_t bound, int first, int last) {
    int64_t least = max_elements;
    for (int axis = first; axis < last; ++axis) {
      if (stage.extents[axis] > 1 && std::abs(steps[axis]) > bound) least = std::min(least, std::abs(steps[axis]));
    }
    return least;
  };
  return least_above(least_above(0, 0, stage.rank), stage.rank, stage.extents.size());
}

/// Whether a stage reduces the columns of a table that is larger than the cache. Slabs of its rows are read faster than
/// strips of its columns, unless those are wide.
inline bool reduces_columns(const Stages& stages, const Stage& stage, const CpuTarget& target) {
  const auto is_table = [&](const Access& access) {
    if (stages[access.source].size() < product(stage.extents)) return false;
    const Dims steps = memory_steps(stages, access);
    return row_of_columns(stage, steps) < 1024 * target.vector_width &&
           reach("", stage.tap_extents(), steps.from(stage.rank)).size() >= 32 * target.part_taps;
  };
  // The scores of all pairs are computed where they are read, and so have no rows in memory.
  const auto may_be_read = [&](const Stage& other) {
    return (other.stored() || other.is_gemm()) && 4 * other.size() >= product(stage.extents);
  };
  return stage.is_reduction() && !stage.is_gemm() &&
         std::any_of(stage.operands.begin(), stage.operands.end(), is_table) &&
         std::any_of(stages.rbegin(), stages.rend(), may_be_read);
}

/// It is 1 for a stage that is not worth splitting.
inline int64_t parts_wanted(const Stage& stage, const CpuTarget& target, bool of_columns = false) {
  constexpr int64_t most = 1024;
  if (!stage.is_reduction() || stage.takes_softmax) return 1;
  int64_t wanted = std::min(stage.taps() / (8 * target.part_taps), most);
  const int64_t independent = stage.reduces_along_vectors() ? stage.size() : stage.size() / (8 * target.vector_width);
  if (independent < 8 || of_columns) {
    const int64_t worthwhile = std::min(product(stage.extents) / target.part_taps, stage.taps() / target.chunk_taps);
    wanted = std::max(wanted, std::min(worthwhile, target.enough_parts));
  }
  if (stage.is_gemm()) {
    // Small tiles of a product's results would each read the operands again.
    const int64_t tiles = ceil_div(stage.size(), target.chunk_taps * target.chunk_taps / 4 + 1);
    wanted = std::max(wanted, std::min(target.enough_parts / 2 / tiles, stage.taps() / (4 * target.chunk_taps)));
  }
  return wanted < 4 ? 1 : wanted;
}

/// Whether a stage reads a matrix product, directly or through a few maps.
inline bool reads_product(const Stages& stages, const Stage& stage, int most_maps = 3) {
  return std::any_of(stage.operands.begin(), stage.operands.end(), [&](const Access& access) {
    const Stage& source = stages[access.source];
    return source.is_gemm() || (source.is_map() && most_maps > 0 && reads_product(stages, source, most_maps - 1));
  });
}

inline std::optional<Access> split_reductions(Builder& builder, const Stage& stage) {
  const auto& target = builder.target_as<CpuTarget>();
  const int64_t wanted = parts_wanted(stage, target, reduces_columns(builder.stages, stage, target));
  if (wanted == 1) return std::nullopt;
  const Box taps = whole_box(stage.tap_extents());
  Dims block = stage.tap_extents();
  // Parts are slabs of whole rows. A product is slow in slabs of only a few, so its long rows are cut first.
  if (stage.reduces_along_vectors() && reads_product(builder.stages, stage)) {
    int64_t& row = block[stage.inner_axis() - stage.rank];
    while (row > 2 * target.chunk_taps && count_tiles(taps, block) < wanted) row = ceil_div(row, 2);
  }
  for (const int64_t axis : stage.schedule.order) {
    if (axis < stage.rank) continue;
    int64_t& extent = block[axis - stage.rank];
    while (extent > 1 && count_tiles(taps, block) < wanted) extent = ceil_div(extent, 2);
  }
  return add_in_parts(builder, stage, count_tiles(taps, block), Split::blocked, block);
}

}  // namespace pleat::PLEAT_DETAIL
