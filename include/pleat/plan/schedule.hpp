// Decides which stages are stored, and so cuts the stages into passes. Everything else lives in scratch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/borders.hpp>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/panels.hpp>
#include <pleat/plan/pass.hpp>
#include <pleat/plan/repeats.hpp>
#include <pleat/plan/simplify.hpp>
#include <pleat/plan/sliding.hpp>
#include <pleat/plan/staging.hpp>
#include <pleat/plan/tiling.hpp>
#include <pleat/plan/traffic.hpp>
#include <pleat/plan/tuning.hpp>
#include <vector>

namespace pleat::detail {

struct Schedule {
  Stages stages;
  std::vector<Pass> passes;      // in the order in which they run
  std::vector<int> temporaries;  // stored stages, whose buffers follow those of the graph
};

inline bool merges_parts(const Stages& stages, const Stage& stage) {
  return stage.operands.size() == 1 && !stages[stage.operands[0].source].part.empty();
}

class Scheduler {
 public:
  static Schedule of(const Graph& graph) {
    Scheduler scheduler(graph);
    while (const std::optional<int> stage = scheduler.try_passes()) scheduler.store(*stage);
    for (Pass& pass : scheduler.schedule_.passes) {
      find_repeats(scheduler.stages(), pass);
      plan_panels(scheduler.stages(), pass);
      plan_traffic(scheduler.stages(), pass);
      for (const int id : pass.members)
        pass.steps[id].tap_order = order_taps(scheduler.stages(), scheduler.stages()[id]);
    }
    return std::move(scheduler.schedule_);
  }

 private:
  explicit Scheduler(const Graph& graph) : given_buffers_(static_cast<int>(graph.buffers.size())) {
    stages() = Staging::of(graph, Factoring::fully);
    simplify(stages());
    for (const Stage& stage : stages()) {
      if (stage.stored()) largest_temporary_ = std::max(largest_temporary_, 4 * stage.size());
    }
    for (int id = 0; id < std::ssize(stages()); ++id) {
      if (!stages()[id].part.empty()) store(id);
    }
  }

  Stages& stages() { return schedule_.stages; }

  void store(int id) {
    Stage& stage = stages()[id];
    stage.buffer = given_buffers_ + static_cast<int>(schedule_.temporaries.size());
    stage.strides = dense_strides(stage, stage.extents);
    schedule_.temporaries.push_back(id);
  }

  bool storable(const Stage& stage) const {
    return !stage.stored() && stage.kind != StageKind::iota && stage.size() <= largest_temporary_;
  }

  /// The roots of each pass, in order. Outputs of equal extents share one, and with it their scratch.
  std::vector<std::vector<int>> roots_of_passes() {
    std::vector<std::vector<int>> passes;
    const auto is_result = [&](int id) { return is_output(stages()[id]) && stages()[id].buffer < given_buffers_; };
    const auto results = [&](int id) { return Dims(stages()[id].extents.first(stages()[id].rank)); };
    for (int id = 0; id < std::ssize(stages()); ++id) {
      if (is_output(stages()[id]) && !is_result(id)) passes.push_back({id});
    }
    for (int id = 0; id < std::ssize(stages()); ++id) {
      if (!is_result(id)) continue;
      const auto same = std::find_if(passes.begin(), passes.end(), [&](const std::vector<int>& roots) {
        return is_result(roots[0]) && results(roots[0]) == results(id) && !stages()[roots[0]].makes_whole_lines() &&
               !stages()[id].makes_whole_lines();
      });
      (same != passes.end() ? *same : passes.emplace_back()).push_back(id);
    }
    return passes;
  }

  /// Tiles each pass, last first. Stops at a stage that had better be stored.
  std::optional<int> try_passes() {
    const std::vector<std::vector<int>> roots = roots_of_passes();
    schedule_.passes.assign(roots.size(), {});
    std::vector<int> appearances(stages().size(), 0);
    for (auto i = std::ssize(roots) - 1; i >= 0; --i) {
      Pass& pass = schedule_.passes[i] = gather_pass(stages(), roots[i]);
      for (auto id = pass.members.rbegin(); id != pass.members.rend(); ++id) {
        const Stage& stage = stages()[*id];
        // Maps are cheaper to repeat than to store, up to a point. So is merging the parts of a reduction.
        const bool heavy = stage.makes_whole_lines() || (stage.reduces() && !merges_parts(stages(), stage));
        if (++appearances[*id] > (heavy ? 1 : 4) && storable(stage)) return *id;
      }
      defer_pads(stages(), pass);
      choose_tiles(stages(), pass);
      if (const std::optional<int> stage = wasteful_stage(pass)) return stage;
    }
    return std::nullopt;
  }

  /// The last stage that tiles compute more than twice over at a real cost, or else one that overflows scratch.
  std::optional<int> wasteful_stage(const Pass& pass) {
    double useful = 0;
    const auto repeats = [&](int id) { return pass.steps[id].points / static_cast<double>(stages()[id].size()); };
    for (const int id : pass.members) useful += pass.steps[id].cycles / std::max(repeats(id), 1.0);
    for (auto id = pass.members.rbegin(); id != pass.members.rend(); ++id) {
      const Stage& stage = stages()[*id];
      const double storing = static_cast<double>(tuning.tolerated_waste) + 0.25 * static_cast<double>(stage.bytes());
      // Where several stages add up to much waste, a reduction is stored even for its share of it.
      const double tolerated = stage.reduces() && pass.cycles > 1.75 * useful ? useful / 3 : useful;
      if (storable(stage) && repeats(*id) > 2 && upstream_cycles(pass, *id) > std::max(storing, tolerated)) return *id;
    }
    if (pass.scratch_bytes <= 2 * tuning.scratch_limit) return std::nullopt;
    std::optional<int> largest;
    for (const int id : pass.members) {
      if (!storable(stages()[id])) continue;
      if (!largest || product(pass.steps[id].box) >= product(pass.steps[*largest].box)) largest = id;
    }
    return largest;
  }

  /// The cycles that a pass spends on a stage and on all that it reads.
  double upstream_cycles(const Pass& pass, int last) {
    std::vector<int> read(last + 1, 0);
    read[last] = 1;
    double cycles = 0;
    for (int id = last; id >= 0; --id) {
      if (read[id] == 0 || stages()[id].stored()) continue;
      cycles += pass.steps[id].cycles;
      for (const Access& access : stages()[id].operands) read[access.source] = 1;
    }
    return cycles;
  }

  Schedule schedule_;
  int given_buffers_;
  /// In elements: a few times the largest input or output. So nothing as large as overlapping windows is ever stored.
  int64_t largest_temporary_ = 1 << 18;
};

}  // namespace pleat::detail
