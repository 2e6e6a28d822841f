// Runs passes over the stages of a graph, one after another.
//
// With `PLEAT_VERIFY` defined, the stages are verified after each. With `PLEAT_PRINT_PASSES` in the environment, they
// are written to the standard error after each that changed them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <pleat/ir/print.hpp>
#include <pleat/ir/verify.hpp>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/lower.hpp>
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

/// Removes the stages that no output needs.
inline void prune(Stages& stages) {
  constexpr int unused = -1;
  std::vector<int> ids(stages.size(), unused);
  for (auto id = std::ssize(stages) - 1; id >= 0; --id) {
    if (stages[id].is_root()) ids[id] = 0;
    if (ids[id] == unused) continue;
    for (const Access& access : stages[id].operands) ids[access.source] = 0;
  }
  int kept = 0;
  for (int id = 0; id < std::ssize(stages); ++id) {
    if (ids[id] == unused) continue;
    for (Access& access : stages[id].operands) access.source = ids[access.source];
    if (kept < id) stages[kept] = std::move(stages[id]);
    ids[id] = kept++;
  }
  stages.erase(stages.begin() + kept, stages.end());
}

/// Whether a rewrite would replace any stage. Most replace none, and asking first saves making the list again.
inline bool applies_to(Stages& stages, const std::vector<int>& readers, const Rewrite& rewrite, Builder builder) {
  const size_t count = stages.size();
  builder.stages = std::move(stages);
  builder.readers = readers;
  bool applies = false;
  for (size_t id = 0; id < count && !applies; ++id) {
    if (builder.stages[id].kind == StageKind::load) continue;
    Stage stage = std::move(builder.stages[id]);  // Adding a stage would move it.
    applies = rewrite.replace(builder, stage).has_value();
    builder.stages[id] = std::move(stage);
  }
  stages = std::move(builder.stages);
  stages.erase(stages.begin() + static_cast<int64_t>(count), stages.end());
  return applies;
}

/// Offers each stage to a rewrite, first to last. The stages that the rewrite adds are not offered to it again.
inline Stages rewritten(Stages stages, const Rewrite& rewrite, Builder builder) {
  const std::vector<int> readers = count_reads(stages);
  if (!applies_to(stages, readers, rewrite, builder)) return stages;
  builder.stages.reserve(2 * stages.size());
  std::vector<Access> results;                 // for each old stage
  std::vector<int> changed(stages.size(), 0);  // 1 for a stage that was replaced, or that reads one that was
  for (int id = 0; id < std::ssize(stages); ++id) {
    Stage& stage = stages[id];
    for (Access& access : stage.operands) {
      const Access& result = results[access.source];
      changed[id] |= changed[access.source];
      if (changed[access.source] != 0) access = compose(access, result);
      access.source = result.source;
    }
    if (changed[id] != 0) order_loops(builder.stages, stage, builder.target);
    std::optional<Access> result = rewrite.replace(builder, stage);
    if (!result && changed[id] != 0) result = builder.add(stage);
    changed[id] = result ? 1 : 0;
    results.push_back(result ? std::move(*result) : Access{builder.append(std::move(stage)), {}, {}});
    builder.readers.resize(builder.stages.size(), 0);
    builder.readers[results[id].source] += readers[id];
  }
  prune(builder.stages);
  report(rewrite.name, builder.stages);
  return std::move(builder.stages);
}

inline Stages lower_and_rewrite(const Graph& graph, const Target& target, std::span<const Rewrite> rewrites) {
  Stages stages = lower(graph, target);
  prune(stages);
  report("lower", stages);
  for (const Rewrite& rewrite : rewrites) {
    if (target.left_out != rewrite.name) stages = rewritten(std::move(stages), rewrite, Builder(graph, target));
  }
  return stages;
}

}  // namespace pleat::PLEAT_DETAIL
