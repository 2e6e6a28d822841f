// Runs passes over the stages of a graph, one after another.
//
// With `PLEAT_VERIFY` defined, the stages are verified after each. With `PLEAT_PRINT_PASSES` in the environment, they
// are written to the standard error after each that changed them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <pleat/ir/print.hpp>
#include <pleat/ir/verify.hpp>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/crop_unread.hpp>
#include <pleat/passes/fusion.hpp>
#include <pleat/passes/lower.hpp>
#include <pleat/passes/renumbering.hpp>
#include <span>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

struct Rewrite {
  const char* name;
  /// It sees one stage, and may look at those before it in the builder. To replace the stage, it adds others, and
  /// returns the access that gives the same values from those. What replaces a stored stage is stored in its place.
  std::optional<Access> (*replace)(Builder& builder, const Stage& stage);
};

/// Prints and verifies what a pass has left, as far as that is asked for.
inline void report(const char* pass, const Stages& stages) {
  if (std::getenv("PLEAT_PRINT_PASSES") != nullptr)
    std::fprintf(stderr, "after %s:\n%s\n", pass, stages_text(stages).c_str());
#ifdef PLEAT_VERIFY
  verify(stages, pass);
#endif
}

/// Offers each stage to a rewrite, first to last. The stages that the rewrite adds are not offered to it again.
inline void run_pass(Stages& stages, const Rewrite& rewrite, Builder& builder) {
  const std::vector<int> readers = count_reads(stages);
  builder.clear();
  builder.ordinary_size = largest_temporary(stages, builder.target);
  std::vector<int> ids(stages.size());  // of each old stage in the new list
  std::map<int, Access> changed;        // the results of those that were replaced, or that read one that was
  for (int id = 0; id < std::ssize(stages); ++id) {
    Stage& stage = stages[id];
    bool reads_changed = false;
    for (Access& access : stage.operands) {
      const auto result = changed.find(access.source);
      access.source = ids[access.source];
      if (result == changed.end()) continue;
      access = compose(access, result->second);
      reads_changed = true;
    }
    if (reads_changed) order_loops(builder.stages, stage, builder.target);
    std::optional<Access> result = stage.kind == StageKind::load ? std::nullopt : rewrite.replace(builder, stage);
    if (!result && reads_changed) result = builder.add(stage);
    ids[id] = result ? result->source : builder.append(std::move(stage));
    if (result) changed.emplace(id, std::move(*result));
    builder.readers.resize(builder.stages.size(), 0);
    builder.readers[ids[id]] += readers[id];
  }
  stages.swap(builder.stages);
  if (stages.size() > ids.size() || !changed.empty()) prune(stages);
  if (!changed.empty()) report(rewrite.name, stages);
}

inline Stages lower_and_rewrite(const Graph& graph, const Target& target, std::span<const Rewrite> rewrites) {
  Stages stages = lower(graph, target);
  prune(stages);
  report("lower", stages);
  if (crop_unread(stages, target)) report("crop_unread", stages);
  Builder builder(graph, target);
  builder.stages.reserve(2 * stages.size());
  for (const Rewrite& rewrite : rewrites) {
    if (target.left_out != rewrite.name) run_pass(stages, rewrite, builder);
  }
  return stages;
}

}  // namespace pleat::PLEAT_DETAIL
