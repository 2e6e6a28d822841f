// Splits reductions by the tiles of another loop nest, their host, that goes over the same memory. Each tile reduces
// its own block of the taps while that is in the cache. So the gradient of a bias needs no pass of its own.
//
//   before:  for rows: y[i, :] = f(x[i, :]);                              for columns: s[j] = sum(i) x[i, j]
//   after:   for rows: y[i, :] = f(x[i, :]), t[tile, :] = sum(i) x[i, :];   for columns: s[j] = sum(tile) t[tile, j]
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/kernels/sums.hpp>
#include <pleat/cpu/schedule/common_cuts.hpp>
#include <pleat/cpu/schedule/nest_pairs.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <pleat/passes/partial_reductions.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class TileParts {
 public:
  /// A way to split all the roots of `reductions`, if there is one.
  static std::optional<TileParts> find(Stages& stages, const LoopNest& host, const LoopNest& reductions,
                                       const CpuTarget& target) {
    const std::vector<int> readers = count_reads(reductions.stages);
    const auto may_split = [&](int id) {
      const Stage& root = reductions.stages[id];
      return root.is_reduction() && !root.is_split() && !root.is_gemm() && !root.takes_softmax &&
             !band_of(root, target) && readers[id] == 0;
    };
    if (!std::all_of(reductions.roots.begin(), reductions.roots.end(), may_split)) return std::nullopt;
    if (host.stages[host.roots[0]].is_split() || reads(host, reductions)) return std::nullopt;
    TileParts parts(stages, host, reductions, target);
    return parts.shared_bytes_ > 0 && parts.match_cuts() && parts.choose_blocks() ? std::optional(parts) : std::nullopt;
  }

  double shared_bytes() const { return shared_bytes_; }

  /// Appends the parts to the plan's stages, and returns the host with those as more roots.
  LoopNest add_parts() {
    Roots added;
    for (Guest& guest : guests_) {
      const int64_t count = count_tiles(whole_box(stages_[guest.id].tap_extents()), guest.block);
      Stage parts = in_parts(stages_[guest.id], count, Split::blocked, guest.block);
      parts.schedule.buffer = Partition::some_buffer;
      parts.schedule.strides = dense_strides(parts, parts.extents);
      added.push_back(guest.parts = static_cast<int>(stages_.size()));
      stages_.push_back(std::move(parts));
    }
    LoopNest both = nest_with(stages_, host_, added);
    both.cuts = cuts_;
    for (size_t i = 0; i < cuts_.size(); ++i) {
      // The axis of the parts comes before the reduced ones.
      for (const Guest& guest : guests_)
        both.cuts[i].push_back(guest.axes[i] + (guest.axes[i] >= stages_[guest.id].rank ? 1 : 0));
    }
    return both;
  }

  /// What it costs to get memory for those parts, and to read them again.
  double merging_cycles() const {
    const CpuTarget::Costs& costs = target_.cycles;
    double cycles = 0;
    for (const Guest& guest : guests_)
      cycles += costs.stage + static_cast<double>(stages_[guest.parts].bytes()) * (costs.temporary_byte + costs.byte);
    return cycles;
  }

  /// Makes each reduction the merging of its parts, and returns their numbers.
  Roots replace_by_merges() {
    Roots merges;
    for (const Guest& guest : guests_) {
      const Stage& parts = stages_[guest.parts];
      Stage merge = merging_parts(stages_[guest.id], identity_access(guest.parts, parts.rank), parts.shape().back());
      if (!parts.kernel->reduces()) merge.kernel = &real_identity_kernel(merge.type);
      order_loops(stages_, merge, target_);
      stages_[guest.id] = std::move(merge);
      merges.push_back(guest.id);
    }
    return merges;
  }

 private:
  /// One of the reductions.
  struct Guest {
    int id;
    std::vector<int> axes{};  // what each cut is in it
    Dims block{};
    int parts = 0;  // the stage that has them
  };

  TileParts(Stages& stages, const LoopNest& host, const LoopNest& reductions, const CpuTarget& target)
      : stages_(stages), host_(host), target_(target), shared_bytes_(SharedInputs(reductions, host).bytes) {
    for (const int id : origins_of_roots(reductions)) guests_.push_back({id});
  }

  const Stage& first_root() const { return host_.stages[host_.roots[0]]; }

  /// Keeps the host's cuts that all reductions have. Returns false if that loses one which its own parts need.
  bool match_cuts() {
    std::vector<std::vector<std::optional<int>>> axes;  // for each guest, and each cut
    for (const Guest& guest : guests_) axes.push_back(axes_of(guest.id));
    for (size_t i = 0; i < host_.cuts.size(); ++i) {
      if (std::all_of(axes.begin(), axes.end(), [&](const auto& own) { return own[i].has_value(); })) {
        cuts_.push_back(host_.cuts[i]);
        for (size_t j = 0; j < guests_.size(); ++j) guests_[j].axes.push_back(*axes[j][i]);
      } else if (host_.block_along(host_.cuts[i][0])) {
        return false;
      }
    }
    return true;
  }

  /// For each of the host's cuts, the axis along which a reduction moves through the same memory.
  std::vector<std::optional<int>> axes_of(int id) const {
    std::vector<std::optional<int>> axes(host_.cuts.size());
    const SharedInputs shared(nest_of(stages_, {id}), host_);
    const LoopNest both = nest_with(stages_, host_, {id});
    for (size_t i = 0; i < axes.size() && shared.bytes > 0; ++i) {
      const int64_t extent = first_root().extents[host_.cuts[i][0]];
      for (int axis = 0; axis < stages_[id].extents.size() && !axes[i] && extent > 1; ++axis) {
        if (stages_[id].extents[axis] != extent || std::count(axes.begin(), axes.end(), axis) > 0) continue;
        TileCut cut(both.roots.size(), axis);
        carry_cut(host_, host_.cuts[i], both, cut);
        const Slices slices(both, cut);
        if (slices.are_independent() && slices.keep_pace_in(*number_in(both, shared.largest))) axes[i] = axis;
      }
    }
    return axes;
  }

  /// The blocks are the host's tile, which grows until they are worth their parts. Returns false if they are not.
  bool choose_blocks() {
    const int64_t least_taps = target_.chunk_taps / 16;
    Dims tile = host_.tile;
    const auto is_too_small = [&](const Guest& guest) { return product(block_of(guest, tile)) < least_taps; };
    for (const Guest& guest : guests_) {
      for (auto i = std::ssize(cuts_) - 1; i >= 0; --i) {
        const int axis = cuts_[i][0];
        if (guest.axes[i] < stages_[guest.id].rank || host_.block_along(axis)) continue;
        const int64_t extent = first_root().extents[axis];
        while (tile[axis] < extent && is_too_small(guest)) tile[axis] = std::min(2 * tile[axis], extent);
      }
    }
    for (Guest& guest : guests_) guest.block = block_of(guest, tile);
    const auto is_whole = [&](const Guest& guest) { return guest.block == stages_[guest.id].tap_extents(); };
    return std::none_of(guests_.begin(), guests_.end(), is_too_small) &&
           std::none_of(guests_.begin(), guests_.end(), is_whole);
  }

  Dims block_of(const Guest& guest, const Dims& tile) const {
    const Stage& stage = stages_[guest.id];
    Dims block = stage.tap_extents();
    for (size_t i = 0; i < cuts_.size(); ++i) {
      if (guest.axes[i] >= stage.rank) block[guest.axes[i] - stage.rank] = tile[cuts_[i][0]];
    }
    return block;
  }

  Stages& stages_;
  const LoopNest& host_;
  const CpuTarget& target_;
  double shared_bytes_;
  std::vector<Guest> guests_;
  std::vector<TileCut> cuts_;  // of the host's roots
};

}  // namespace pleat::PLEAT_DETAIL
