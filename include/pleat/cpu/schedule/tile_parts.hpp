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

/// A trial. It appends the parts to the plan's stages, and takes them away again unless it is committed.
class TileParts {
 public:
  /// A stage that merges parts. It is new if its reduction was not split before.
  struct Merge {
    int id;
    bool is_new;
  };

  static bool may_split(const LoopNest& host, const LoopNest& guest, const CpuTarget& target) {
    const std::vector<int> readers = count_reads(guest.stages);
    const auto is_plain = [&](int id) {
      const Stage& root = guest.stages[id];
      return root.is_reduction() && !root.is_gemm() && !root.takes_softmax && !band_of(root, target) &&
             readers[id] == 0;
    };
    return std::all_of(guest.roots.begin(), guest.roots.end(), is_plain) && !host.stages[host.roots[0]].is_split() &&
           !reads(host, guest);
  }

  TileParts(Stages& stages, const LoopNest& host, const LoopNest& guest, const CpuTarget& target)
      : stages_(stages),
        host_(host),
        target_(target),
        shared_bytes_(SharedStages(guest, host).bytes),
        ordinary_size_(largest_temporary(guest.stages, target)),
        has_scan_(std::any_of(guest.members.begin(), guest.members.end(),
                              [&](int id) { return guest.stages[id].kind == StageKind::scan; })),
        reductions_(origins_of_roots(guest)),
        kept_stages_(std::ssize(stages)) {
    for (const int id : reductions_) {
      Stage parts = stages[id].is_split() ? stages[id] : in_parts(stages[id], 1, Split::blocked, {});
      parts.schedule.buffer = Partition::some_buffer;
      set_block(parts, parts.extents.from(parts.rank));
      parts_.push_back(static_cast<int>(stages.size()));
      stages.push_back(std::move(parts));
    }
  }
  TileParts(const TileParts&) = delete;
  TileParts& operator=(const TileParts&) = delete;
  ~TileParts() { stages_.erase(stages_.begin() + kept_stages_, stages_.end()); }

  /// The host with the parts as more roots, and with those of its cuts that they all have.
  std::optional<LoopNest> joined() {
    std::vector<TileCut> cuts = host_.cuts;
    for (const int id : parts_) add_axes(id, cuts);
    std::erase_if(cuts, [](const TileCut& cut) { return std::count(cut.begin(), cut.end(), no_axis) > 0; });
    const Dims tile = grown_tile(cuts);
    for (size_t i = 0; i < parts_.size(); ++i) {
      Stage& parts = stages_[parts_[i]];
      set_block(parts, block_of(i, cuts, tile));
      if (parts.taps() < least_taps() || parts.shape().back() == 1 || is_too_large(parts)) return std::nullopt;
    }
    LoopNest both = nest_with(stages_, host_, parts_);
    both.cuts = std::move(cuts);
    return both;
  }

  double shared_bytes() const { return shared_bytes_; }

  /// What it costs to get memory for the parts, and to read them again.
  double merging_cycles() const {
    const CpuTarget::Costs& costs = target_.cycles;
    double cycles = 0;
    for (const int id : parts_)
      cycles += costs.stage + static_cast<double>(stages_[id].bytes()) * (costs.temporary_byte + costs.byte);
    return cycles;
  }

  /// Keeps the parts, and gives the reductions' results from those.
  std::vector<Merge> commit() {
    kept_stages_ = std::ssize(stages_);
    std::vector<Merge> merges;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Stage& parts = stages_[parts_[i]];
      Stage& old = stages_[reductions_[i]];
      if (!old.is_split()) {
        old = merging_parts(old, identity_access(parts_[i], parts.rank), parts.shape().back());
        if (!parts.kernel->reduces()) old.kernel = &real_identity_kernel(old.type);
        order_loops(stages_, old, target_);
        merges.push_back({reductions_[i], true});
        continue;
      }
      old.unstore();
      for (int id = 0; id < kept_stages_; ++id) {
        Stage& merge = stages_[id];
        if (!merges_parts(stages_, merge) || merge.operands[0].source != reductions_[i]) continue;
        merge.operands[0].source = parts_[i];
        merge.extents.back() = parts.shape().back();
        merges.push_back({id, false});
      }
    }
    return merges;
  }

 private:
  static constexpr int no_axis = -1;

  /// A smaller block would write too much beside what it reads, but a tile has room for only a few of a scan's lines.
  int64_t least_taps() const { return target_.chunk_taps / (has_scan_ ? 64 : 16); }

  /// The parts of a reduction of all pairs still grow with the square of the points.
  bool is_too_large(const Stage& parts) const {
    return parts.size() > std::max(32 * target_.small_stage, ordinary_size_);
  }

  static void set_block(Stage& parts, DimsRef block) {
    parts.block = block;
    parts.extents[parts.rank - 1] = count_tiles(whole_box(parts.extents.from(parts.rank)), block);
    parts.schedule.strides = dense_strides(parts, parts.extents);
  }

  /// Adds to each of the host's cuts the axis along which a reduction moves through the same memory.
  void add_axes(int id, std::vector<TileCut>& cuts) const {
    const Stage& parts = stages_[id];
    const SharedStages shared(nest_of(stages_, {id}), host_);
    const LoopNest both = nest_with(stages_, host_, {id});
    std::vector<int> taken{parts.rank - 1};
    for (size_t i = 0; i < cuts.size(); ++i) {
      const int64_t extent = host_.stages[host_.roots[0]].extents[cuts[i][0]];
      int& found = cuts[i].emplace_back(no_axis);
      for (int axis = 0; axis < parts.extents.size() && found == no_axis && shared.bytes > 0 && extent > 1; ++axis) {
        if (parts.extents[axis] != extent || std::count(taken.begin(), taken.end(), axis) > 0) continue;
        TileCut cut = host_.cuts[i];
        cut.push_back(axis);
        const Slices slices(both, cut);
        if (slices.are_independent() && slices.keep_pace_in(*number_in(both, shared.largest))) found = axis;
      }
      taken.push_back(found);
    }
  }

  /// The host's tile, doubled until each block has enough taps.
  Dims grown_tile(const std::vector<TileCut>& cuts) const {
    Dims tile = host_.tile;
    for (size_t i = 0; i < parts_.size(); ++i) {
      for (auto cut = cuts.rbegin(); cut != cuts.rend(); ++cut) {
        const Stage& parts = stages_[parts_[i]];
        const int own = (*cut)[host_.roots.size() + i];
        int64_t& extent = tile[cut->front()];
        if (own < parts.rank || host_.block_along(cut->front())) continue;
        while (extent < parts.extents[own] && product(block_of(i, cuts, tile)) < least_taps())
          extent = std::min(2 * extent, parts.extents[own]);
      }
    }
    return tile;
  }

  /// The taps that a tile has of one of the reductions.
  Dims block_of(size_t place, const std::vector<TileCut>& cuts, const Dims& tile) const {
    const Stage& parts = stages_[parts_[place]];
    Dims block = parts.extents.from(parts.rank);
    for (const TileCut& cut : cuts) {
      if (const int own = cut[host_.roots.size() + place]; own >= parts.rank) block[own - parts.rank] = tile[cut[0]];
    }
    return block;
  }

  Stages& stages_;
  const LoopNest& host_;
  const CpuTarget& target_;
  double shared_bytes_;
  int64_t ordinary_size_;
  bool has_scan_;
  Roots reductions_;
  Roots parts_;  // for each of those
  int64_t kept_stages_;
};

}  // namespace pleat::PLEAT_DETAIL
