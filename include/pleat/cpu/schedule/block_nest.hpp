// The loop nest of products in blocks (blocked_products.hpp). Each tile is a block of their matrix, and makes one part
// of each product, which it adds to the parts before it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/schedule/blocked_products.hpp>
#include <pleat/cpu/schedule/nest_pairs.hpp>
#include <pleat/cpu/schedule/tiling.hpp>
#include <pleat/passes/partial_reductions.hpp>

namespace pleat::PLEAT_DETAIL {

/// Gives a block its extents along the axes of one side. Returns the axis that then has the most blocks.
inline int cut_side(const Stage& matrix, const Dims& side, Dims& block, const CpuTarget& target) {
  int64_t room = target.chunk_taps * 3 / 4;
  for (int i = side.size() - 1; i >= 0; --i) {
    const int64_t extent = matrix.extents[side[i]];
    const int64_t even = ceil_div(extent, ceil_div(extent, room));
    block[side[i]] = std::min(i == side.size() - 1 ? round_up(even, lanes) : even, extent);
    room = std::max<int64_t>(room / block[side[i]], 1);
  }
  const auto count = [&](int64_t axis) { return ceil_div(matrix.extents[axis], block[axis]); };
  return static_cast<int>(
      *std::max_element(side.begin(), side.end(), [&](int64_t a, int64_t b) { return count(a) < count(b); }));
}

/// Makes a stored product one that is split into blocks of its taps, whose parts all go to the same place.
inline void split_by_tiles(Stage& product, const Dims& axes, const Dims& tile) {
  const Schedule whole = product.schedule;
  Dims block = product.tap_extents();
  for (int axis = 0; axis < tile.size(); ++axis) {
    if (axes[axis] >= product.rank) block[axes[axis] - product.rank] = tile[axis];
  }
  product = in_parts(product, count_tiles(whole_box(product.tap_extents()), block), Split::blocked, block);
  product.schedule.buffer = whole.buffer;
  product.schedule.offset = whole.offset;
  product.schedule.strides = whole.strides;
  product.schedule.strides.push_back(0);
}

/// The scheduled nest. Its first root is the matrix, which is not stored.
inline LoopNest nest_in_blocks(const Stages& stages, const BlockedProducts& blocks, const CpuTarget& target) {
  Roots products;
  for (const auto& [id, axes] : blocks.products) products.push_back(id);
  LoopNest nest = nest_of(stages, products);
  const Stage& matrix = stages[blocks.matrix];
  nest.tile = Dims(matrix.rank, 1);
  nest.sides = {cut_side(matrix, blocks.sides[0], nest.tile, target),
                cut_side(matrix, blocks.sides[1], nest.tile, target)};

  nest.cuts.clear();
  for (int axis = 0; axis < matrix.rank; ++axis) nest.cuts.push_back({axis});
  for (const int root : nest.roots) {
    Stage& product = nest.stages[root];
    const Dims& axes = blocks.products.at(nest.origins[root]);
    for (TileCut& cut : nest.cuts)
      cut.push_back(static_cast<int>(axes[cut[0]]) + (axes[cut[0]] >= product.rank ? 1 : 0));
    split_by_tiles(product, axes, nest.tile);
  }
  nest.roots.insert(nest.roots.begin(), *number_in(nest, blocks.matrix));

  nest.tilings.resize(nest.stages.size());
  for (const int id : nest.members) {
    nest.tilings[id].loop = StageTiling::tile_loop;
    nest.tilings[id].chunk = largest_chunk(nest.stages[id], target);
  }
  Probes probes(nest);
  Estimate::of(nest, target, probes);
  return nest;
}

/// The nest that sets a product to zero, before blocks add to it. It is the same sum without taps.
inline LoopNest clearing_nest(Stage product) {
  product.operands.clear();
  product.extents[product.rank - 1] = 1;
  product.extents[product.rank] = 0;
  product.split = Split::none;
  LoopNest nest = nest_of({product}, {0});
  nest.tile = product.shape();
  nest.tilings = {{.loop = StageTiling::tile_loop}};
  return nest;
}

}  // namespace pleat::PLEAT_DETAIL
