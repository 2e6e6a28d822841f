// Fusion: decides which stages are stored, and so cuts the stages into loop nests. Everything else lives in scratch.
// What is worth storing depends on the tiles, so it tiles the nests as it goes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/borders.hpp>
#include <pleat/cpu/schedule/tiling.hpp>
#include <pleat/passes/fusion.hpp>
#include <vector>

namespace pleat::detail {

class Fusion {
 public:
  Fusion(CpuPlan& plan, size_t given_buffers)
      : stages_(plan.stages),
        nests_(plan.nests),
        target_(plan.target),
        temporaries_(plan.stages, given_buffers),
        tiled_(plan.stages.size()) {}

  /// Starts with all stages fused, and stores one after another for as long as some had better be. Returns the bytes of
  /// each.
  std::vector<int64_t> run() {
    for (Stage& stage : stages_) {
      if (stage.must_be_stored()) temporaries_.store(stage);
    }
    while (const std::optional<int> id = try_nests()) {
      temporaries_.store(stages_[*id]);
      for (LoopNest& nest : tiled_) {
        if (!nest.members.empty() && nest.tilings[*id].loop != StageTiling::absent) nest = {};
      }
    }
    for (const Roots& roots : roots_of_nests()) nests_.push_back(std::move(tiled_[roots[0]]));
    return temporaries_.bytes;
  }

 private:
  /// The roots of all nests, in the order in which they run: the temporaries, and then the outputs.
  std::vector<Roots> roots_of_nests() const {
    std::vector<Roots> roots;
    for (int id = 0; id < std::ssize(stages_); ++id) {
      if (temporaries_.holds(stages_[id])) roots.push_back({id});
    }
    const auto is_alone = [](const Stage& stage) { return stage.makes_whole_lines(); };
    for (const Roots& outputs : group_outputs(stages_, temporaries_, is_alone)) roots.push_back(outputs);
    return roots;
  }

  /// Tiles each nest, last first. Stops at a stage that had better be stored.
  std::optional<int> try_nests() {
    const std::vector<Roots> roots = roots_of_nests();
    std::vector<int> appearances(stages_.size(), 0);
    for (auto i = std::ssize(roots) - 1; i >= 0; --i) {
      LoopNest& nest = tiled_[roots[i][0]];
      const std::vector<int> members = members_of(stages_, roots[i]);
      for (auto id = members.rbegin(); id != members.rend(); ++id) {
        const Stage& stage = stages_[*id];
        // Maps are cheaper to repeat than to store, up to a point. So is merging the parts of a reduction.
        const bool heavy = stage.makes_whole_lines() || (stage.reduces() && !merges_parts(stages_, stage));
        if (++appearances[*id] > (heavy ? 1 : 4) && temporaries_.may_store(stage)) return *id;
      }
      if (!nest.members.empty()) continue;
      if (const std::optional<int> stage = middle_of_many_products(members)) return stage;
      nest = nest_of(stages_, roots[i], target_);
      defer_pads(stages_, nest, target_);
      choose_tiles(stages_, nest, target_);
      if (const std::optional<int> stage = wasteful_stage(nest)) return stage;
    }
    return std::nullopt;
  }

  /// Tiling a nest takes a time that grows with the cube of its stages, and a product is cheap to store beside its own
  /// work. So a nest of many products is cut in the middle, without being tiled.
  std::optional<int> middle_of_many_products(const std::vector<int>& members) const {
    constexpr size_t most_products = 6;
    std::vector<int> products;
    for (const int id : members) {
      if (stages_[id].is_gemm() && temporaries_.may_store(stages_[id])) products.push_back(id);
    }
    return products.size() > most_products ? std::optional(products[products.size() / 2]) : std::nullopt;
  }

  /// The last stage that tiles compute more than twice over at a real cost, or else one that overflows scratch.
  std::optional<int> wasteful_stage(const LoopNest& nest) const {
    double useful = 0;
    const auto repeats = [&](int id) { return nest.tilings[id].points / static_cast<double>(stages_[id].size()); };
    for (const int id : nest.members) useful += nest.tilings[id].cycles / std::max(repeats(id), 1.0);
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const Stage& stage = stages_[*id];
      const double storing = static_cast<double>(target_.tolerated_waste) + 0.25 * static_cast<double>(stage.bytes());
      // Where several stages add up to much waste, a reduction is stored even for its share of it.
      const double tolerated = stage.reduces() && nest.cycles > 1.75 * useful ? useful / 3 : useful;
      if (temporaries_.may_store(stage) && repeats(*id) > 2 &&
          upstream_cycles(nest, *id) > std::max(storing, tolerated))
        return *id;
    }
    if (nest.scratch_bytes <= 2 * target_.scratch_limit) return std::nullopt;
    std::optional<int> largest;
    for (const int id : nest.members) {
      if (!temporaries_.may_store(stages_[id])) continue;
      if (!largest || product(nest.tilings[id].box) >= product(nest.tilings[*largest].box)) largest = id;
    }
    return largest;
  }

  /// The cycles that a nest spends on a stage and on all that it reads.
  double upstream_cycles(const LoopNest& nest, int last) const {
    const std::vector<int> upstream = members_of(stages_, {last});
    double cycles = 0;
    for (auto id = upstream.rbegin(); id != upstream.rend(); ++id) cycles += nest.tilings[*id].cycles;
    return cycles;
  }

  Stages& stages_;
  std::vector<LoopNest>& nests_;
  const CpuTarget& target_;
  Temporaries temporaries_;
  /// By its first root, each nest that has been tiled since any of its members was stored.
  std::vector<LoopNest> tiled_;
};

inline void fuse_and_tile(CpuPlan& plan, size_t given_buffers) { plan.temporaries = Fusion(plan, given_buffers).run(); }

}  // namespace pleat::detail
