// Decides which stages are stored, and so cuts a graph into launches. Everything else lives in registers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/cuda/matrices.hpp>
#include <pleat/cuda/preparation.hpp>
#include <pleat/cuda/work.hpp>
#include <vector>

namespace pleat::detail::gpu {

struct Program {
  std::vector<Launch> launches;      // in the order in which they run
  std::vector<int64_t> temporaries;  // the bytes of the buffers that follow those of the graph
  Traces traces;
  /// For each constant, the first that had the same bits when it was planned.
  std::vector<int> first_equal;
};

class Planner {
 public:
  static Program of(const Graph& graph) {
    Planner planner(graph);
    prepare(planner.work_);
    for (const Roots& roots : planner.output_groups()) planner.plan(roots);
    // A stage is stored for the sake of a later one, so the last go first.
    for (int id = static_cast<int>(planner.stages().size()) - 1; id >= 0; --id) {
      if (planner.is_temporary(id)) planner.plan({id});
    }
    std::reverse(planner.launches_.begin(), planner.launches_.end());
    Work& work = planner.work_;
    std::vector<int> first_equal;
    std::map<Word, int> firsts;
    for (const Word word : work.constants)
      first_equal.push_back(firsts.try_emplace(word, first_equal.size()).first->second);
    return {std::move(planner.launches_), std::move(work.temporaries), std::move(work.traces), std::move(first_equal)};
  }

 private:
  /// What moving a byte to or from memory costs, in instructions.
  static constexpr double byte_cost = 7;

  explicit Planner(const Graph& graph) : work_(graph), given_buffers_(static_cast<int>(graph.buffers.size())) {
    for (const Stage& stage : stages()) {
      if (stage.stored()) largest_temporary_ = std::max(largest_temporary_, 4 * stage.size());
    }
  }

  Stages& stages() { return work_.stages; }
  const Stages& stages() const { return work_.stages; }
  bool is_temporary(int id) const { return stages()[id].buffer >= given_buffers_; }

  bool storable(int id) const {
    const Stage& stage = stages()[id];
    return !stage.stored() && stage.kind != StageKind::iota && (stage.multiplies || stage.size() <= largest_temporary_);
  }

  /// Outputs of equal extents share a kernel.
  std::vector<Roots> output_groups() const {
    std::vector<Roots> groups;
    const auto results = [&](int id) { return Dims(stages()[id].extents.first(stages()[id].rank)); };
    for (int id = 0; id < std::ssize(stages()); ++id) {
      if (!is_output(stages()[id]) || is_temporary(id)) continue;
      const auto same = std::find_if(groups.begin(), groups.end(), [&](const Roots& roots) {
        return results(roots[0]) == results(id) && !needs_whole_lines(stages()[roots[0]]) &&
               !stages()[roots[0]].multiplies;
      });
      const bool alone = needs_whole_lines(stages()[id]) || stages()[id].multiplies;
      (same != groups.end() && !alone ? *same : groups.emplace_back()).push_back(id);
    }
    return groups;
  }

  /// For each stage, whether the kernel of `roots` computes it.
  std::vector<bool> members_of(const Roots& roots) const {
    std::vector<bool> members(stages().size(), false);
    for (const int root : roots) members[root] = true;
    for (int id = roots.back(); id >= 0; --id) {
      if (!members[id]) continue;
      for (const Access& access : stages()[id].operands) members[access.source] = !stages()[access.source].stored();
    }
    return members;
  }

  /// The instructions that computing each point of `roots`, and of all that they read from registers, once would take.
  double work_for(const Roots& roots) const {
    const std::vector<bool> members = members_of(roots);
    double total = 0;
    for (int id = 0; id <= roots.back(); ++id) {
      const Stage& stage = stages()[id];
      if (!members[id]) continue;
      const int64_t taps =
          stage.kind == StageKind::fold ? ceil_div(stage.taps(), stage.foldings[0].step) : stage.taps();
      total += static_cast<double>(stage.size()) * static_cast<double>(taps) *
               (stage.kernel != nullptr ? stage.kernel->cost : 1);
    }
    return total;
  }

  double cost_of_storing(int id) const {
    return thresholds.launch_cost + 2 * byte_cost * static_cast<double>(stages()[id].bytes());
  }

  /// A stage that another kernel needs as well, and that is too much work to repeat. Reductions are smaller than the
  /// maps of them, and come first.
  std::optional<int> shared_stage(const Roots& roots) const {
    const std::vector<bool> members = members_of(roots);
    std::vector<bool> shared(stages().size(), false);
    for (auto id = std::ssize(stages()) - 1; id >= 0; --id) {
      if (members[id] && !shared[id]) continue;
      for (const Access& access : stages()[id].operands) shared[access.source] = !stages()[access.source].stored();
    }
    for (const bool reduction : {true, false}) {
      for (int id = roots.back(); id >= 0; --id) {
        if (!members[id] || !shared[id] || stages()[id].reduces() != reduction || !storable(id)) continue;
        // A team sums in another order than one thread, and two kernels must not disagree on a value.
        if ((reduction && stages()[id].taps() > 4) || work_for({id}) > cost_of_storing(id)) return id;
      }
    }
    return std::nullopt;
  }

  /// The last stage that `threads` compute more than twice over, at a greater cost than storing it has.
  std::optional<int> wasteful_stage(const Roots& roots, const Usages& usages, double threads, double tolerated) const {
    for (auto entry = usages.rbegin(); entry != usages.rend(); ++entry) {
      const int id = entry->first;
      const double repeats = entry->second.points * threads / static_cast<double>(stages()[id].size());
      if (!storable(id) || repeats <= 2 || stages()[id].kernel == nullptr) continue;
      const double useful = work_for(roots) + 2 * byte_cost * static_cast<double>(stages()[roots[0]].bytes());
      if ((repeats - 1) * work_for({id}) > tolerated * (cost_of_storing(id) + useful / 2)) return id;
    }
    return std::nullopt;
  }

  /// Where to cut a kernel that is too large: where it begins to repeat work, or else in the middle.
  std::optional<int> stage_to_cut(const Roots& roots, const Usages& probed) const {
    std::vector<int> inner;
    for (auto entry = probed.rbegin(); entry != probed.rend(); ++entry) {
      const Stage& stage = stages()[entry->first];
      if (!storable(entry->first)) continue;
      const double repeats =
          entry->second.points * static_cast<double>(stages()[roots[0]].size()) / static_cast<double>(stage.size());
      if (stage.reduces() && repeats > 2) return entry->first;
      inner.push_back(entry->first);
    }
    return inner.empty() ? std::nullopt : std::optional(inner[inner.size() / 2]);
  }

  /// A routine reads its operands an element at a time, and some of them again and again. This is the last stage in
  /// them that is too much work for that.
  std::optional<int> heavy_operand(int reader) const {
    constexpr int costly = 2 * Operation::costly;
    const std::vector<bool> members = members_of({reader});
    for (int id = reader - 1; id >= 0; --id) {
      const Stage& stage = stages()[id];
      const bool repeated = stages()[reader].multiplies && stage.kernel != nullptr && stage.kernel->cost >= costly &&
                            work_for({id}) > thresholds.launch_cost;
      if (members[id] && storable(id) && (stage.reduces() || repeated)) return id;
    }
    return std::nullopt;
  }

  /// As `try_kernel`, for roots that read the matrix product `id`.
  std::optional<int> try_product(const Roots& roots, int id, const Usages& probed) {
    const std::optional<Dims> axes = root_axes_of(stages()[id], stages()[roots[0]], probed.at(id).product_points);
    if (!axes) return id;
    for (auto entry = probed.rbegin(); entry != probed.rend(); ++entry) {
      if (entry->first == id || !stages()[entry->first].reduces()) continue;
      return stages()[entry->first].multiplies ? entry->first : id;
    }
    if (const auto stage = heavy_operand(id)) return stage;

    const Stage& root = stages()[roots[0]];
    const bool bare = roots.size() == 1 && (roots[0] == id || (is_cast(root) && root.operands[0].source == id));
    const auto call = bare ? blas_call(work_, stages()[id], root, strides_along(*axes, root)) : std::nullopt;
    if (!call && roots[0] != id && is_better_stored(work_, stages()[id])) return id;

    std::optional<Launch> launch = Product::launch(work_, id, roots, *axes);
    if (!launch) return id;
    launch->blas = call;
    launches_.push_back(std::move(*launch));
    return std::nullopt;
  }

  void plan(const Roots& roots) {
    while (const std::optional<int> stage = try_kernel(roots)) work_.store(stages()[*stage]);
  }

  /// Adds the kernel, or stops at a stage that had better be stored.
  std::optional<int> try_kernel(const Roots& roots) {
    if (const auto stage = shared_stage(roots)) return stage;
    if (needs_whole_lines(stages()[roots[0]])) {
      if (const auto stage = heavy_operand(roots[0])) return stage;
      const std::vector<Launch> launches = Lines::launches(work_, roots[0]);
      launches_.insert(launches_.end(), launches.rbegin(), launches.rend());
      return std::nullopt;
    }
    Usages probed;
    if (!probe(work_, roots, probe_budget, probed)) {
      if (const auto stage = stage_to_cut(roots, probed)) return stage;
      probe(work_, roots, max_elements, probed);
    }
    for (auto entry = probed.rbegin(); entry != probed.rend(); ++entry) {
      if (stages()[entry->first].multiplies) return try_product(roots, entry->first, probed);
    }
    const Search search(work_, roots, probed);
    Search::Result draft = search.teams();
    const auto waste = [&](double tolerated) {
      return wasteful_stage(roots, draft->usage, static_cast<double>(draft->mapping.threads()), tolerated);
    };
    // No tile would make up for this much.
    if (const auto stage = waste(32)) return stage;
    if (roots.size() > 1 && (draft->statements() > statement_budget || draft->cost.spills)) {
      for (const int root : roots) plan({root});
      return std::nullopt;
    }
    draft = search.tiles(std::move(draft));
    if (const auto stage = waste(1)) return stage;
    launches_.push_back(draft->launch());
    return std::nullopt;
  }

  Work work_;
  int given_buffers_;
  /// In elements: a few times the largest input or output. So nothing as large as overlapping windows is ever stored.
  int64_t largest_temporary_ = 1 << 18;
  std::vector<Launch> launches_;
};

}  // namespace pleat::detail::gpu
