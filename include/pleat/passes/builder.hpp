// The list of stages that a pass is making.
#pragma once

#include <cstddef>
#include <optional>
#include <pleat/ir/graph.hpp>
#include <pleat/ir/stage.hpp>
#include <pleat/ir/target.hpp>
#include <pleat/ir/windows.hpp>
#include <pleat/passes/loop_order.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Builder {
 public:
  Builder(const Graph& its_graph, const Target& its_target) : graph(its_graph), target(its_target) {}

  /// The target, for a rewrite that only one back end runs.
  template <class BackEndTarget>
  const BackEndTarget& target_as() const {
    return static_cast<const BackEndTarget&>(target);
  }

  /// Adds a stage with its loops in the best order, unless an equal one is there. Returns the access to its results.
  Access add(Stage stage) {
    order_loops(stages, stage, target);
    for (; indexed_ < stages.size(); ++indexed_) index_.insert(hash_of(stages[indexed_]), indexed_);
    int id = index_.find(hash_of(stage), [&](int other) { return stages[other] == stage; });
    if (id == HashIndex::absent) id = append(std::move(stage));
    return identity_access(id, stages[id].rank);
  }

  /// Adds just those of a stage's results that differ, or what `rewrite` makes of them. Returns the access to them all.
  Access add_distinct(Stage stage, const auto& rewrite) {
    const Access results = keep_distinct_results(stage);
    const std::optional<Access> rewritten = rewrite(stage);
    return compose(results, rewritten ? *rewritten : add(stage));
  }

  /// Adds `stage`, unless it has the same operands as `original`.
  std::optional<Access> add_if_changed(const Stage& stage, const Stage& original) {
    return stage.operands == original.operands ? std::nullopt : std::optional(add(stage));
  }

  /// Adds a stage as it is, even if an equal one is there. Returns its number.
  int append(Stage&& stage) {
    stages.push_back(std::move(stage));
    return static_cast<int>(stages.size()) - 1;
  }

  /// Begins a new list in the same memory.
  void clear() {
    stages.clear();
    readers.clear();
    index_.clear();
    indexed_ = 0;
  }

  /// The stage that an access reads. It is a copy, because adding a stage moves the others.
  Stage source_of(const Access& access) const { return stages[access.source]; }

  /// Whether the stage that an access reads had other readers when the pass began.
  bool is_shared(const Access& access) const {
    return access.source >= std::ssize(readers) || readers[access.source] > 1;
  }

  /// Whether a stage is much larger than any tensor, as overlapping windows and the scores of all pairs are.
  bool is_huge(const Stage& stage) const { return stage.size() > ordinary_size; }

  /// Rough cycles for one point of a stage, with its loops in the best order.
  double cycles_per_point(const Stage& stage) const {
    if (stage.extents.empty()) return 1 / static_cast<double>(target.vector_width);
    const auto inner = static_cast<int>(best_order(stages, stage, target).back());
    return cycles_along(stage, LoopSteps(stages, stage), inner, target);
  }

  const Graph& graph;
  const Target& target;
  Stages stages;
  std::vector<int> readers;   // of each stage, as the pipeline has counted them
  int64_t ordinary_size = 0;  // the `largest_temporary` of the stages that the pass was given

 private:
  HashIndex index_;
  size_t indexed_ = 0;  // the stages before this are in the index
};

}  // namespace pleat::PLEAT_DETAIL
