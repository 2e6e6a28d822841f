// Fusion: decides which stages are stored, and so cuts the stages into launches. Everything else lives in registers.
// What is worth storing depends on the schedules, so it chooses those as it goes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cuda/codegen/along_axis.hpp>
#include <pleat/cuda/codegen/attention.hpp>
#include <pleat/cuda/schedule/matrices.hpp>
#include <pleat/cuda/schedule/search.hpp>
#include <pleat/cuda/schedule/storing.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class Fusion {
 public:
  explicit Fusion(Work& work) : work_(work), target_(work.target) {}

  /// Returns the launches in the order in which they run.
  std::vector<Launch> run() {
    demote_thin_products(work_);
    const auto is_alone = [](const Stage& stage) { return needs_whole_lines(stage) || stage.is_gemm(); };
    for (const Roots& roots : group_outputs(stages(), work_.temporaries, is_alone)) plan(roots);
    // A stage is stored for the sake of a later one, so the last go first.
    for (int id = static_cast<int>(stages().size()) - 1; id >= 0; --id) {
      if (work_.temporaries.holds(stages()[id])) plan({id});
    }
    std::reverse(launches_.begin(), launches_.end());
    return std::move(launches_);
  }

 private:
  const Stages& stages() const { return work_.stages; }

  /// The instructions that computing each point of `roots`, and of all that they read from registers, once would take.
  double work_for(const Roots& roots) const {
    double total = 0;
    for (const int id : members_of(stages(), roots)) {
      const Stage& stage = stages()[id];
      const int64_t taps =
          stage.kind == StageKind::fold ? ceil_div(stage.taps(), stage.foldings[0].step) : stage.taps();
      total += static_cast<double>(stage.size()) * static_cast<double>(taps) *
               (stage.kernel != nullptr ? stage.kernel->cost : 1);
    }
    return total;
  }

  /// Whether it costs one more kernel more to compute a stage, beyond what loading it would, than to store it.
  bool is_costly_to_repeat(int id) const {
    const Stage& stage = stages()[id];
    const int64_t stored = narrowest_bytes(work_, id);
    int64_t read = 0;
    for (const int input : inputs_of(stages(), members_of(stages(), {id})))
      read += std::min(stages()[input].size(), stage.size()) * size_of(work_.temporaries.type_of(stages()[input]));
    const auto extra = static_cast<double>(std::max<int64_t>(read - stored, 0));
    return work_for({id}) + target_.byte_cost * extra > cost_of_storing(target_, stored);
  }

  /// A stage that another kernel needs as well, and that is too much work to repeat. Reductions are smaller than the
  /// maps of them, and come first.
  std::optional<int> shared_stage(const Roots& roots) const {
    std::vector<bool> members(stages().size(), false);
    for (const int id : members_of(stages(), roots)) members[id] = true;
    std::vector<bool> shared(stages().size(), false);
    for (auto id = std::ssize(stages()) - 1; id >= 0; --id) {
      if (members[id] && !shared[id]) continue;
      for (const Access& access : stages()[id].operands) shared[access.source] = !stages()[access.source].stored();
    }
    for (const bool reduction : {true, false}) {
      for (int id = roots.back(); id >= 0; --id) {
        if (!members[id] || !shared[id] || stages()[id].reduces() != reduction || !is_storable(work_, id)) continue;
        // A group sums in another order than one thread, and two kernels must not disagree on a value.
        if ((reduction && stages()[id].taps() > 4) || is_costly_to_repeat(id)) return id;
      }
    }
    return std::nullopt;
  }

  /// The last stage that `threads` compute more than twice over, at a greater cost than storing it has.
  std::optional<int> wasteful_stage(const Roots& roots, const Usages& usages, double threads, double tolerated) const {
    const double useful = work_for(roots) + 2 * target_.byte_cost * static_cast<double>(stages()[roots[0]].bytes());
    for (auto entry = usages.rbegin(); entry != usages.rend(); ++entry) {
      const int id = entry->first;
      const double repeats = entry->second.points * threads / static_cast<double>(stages()[id].size());
      if (!is_storable(work_, id) || repeats <= 2 || stages()[id].kernel == nullptr) continue;
      // Straight code can run while a kernel waits for memory. A long reduction has waits of its own.
      const double hidden = stages()[id].taps() > target_.unrolled_taps ? 0 : useful / 2;
      const double storing = cost_of_storing(target_, narrowest_bytes(work_, id));
      if ((repeats - 1) * work_for({id}) > tolerated * (storing + hidden)) return id;
    }
    return std::nullopt;
  }

  /// Few results leave most of the GPU idle, however much work each has. If the threads of a kernel would take long,
  /// this is its last stage that has much of the work, and more results to share that out.
  std::optional<int> wider_stage(const Roots& roots, const KernelBuilder& kernel) const {
    if (kernel.mapping.threads() >= target_.full_threads || kernel.cost.latency < target_.cycles.serial)
      return std::nullopt;
    const double work = work_for(roots);
    for (auto entry = kernel.usage.rbegin(); entry != kernel.usage.rend(); ++entry) {
      const int id = entry->first;
      if (is_storable(work_, id) && stages()[id].size() >= 2 * kernel.mapping.grid.tiles() &&
          work_for({id}) >= work / 4)
        return id;
    }
    return std::nullopt;
  }

  /// Where to cut a kernel that is too large: where it begins to repeat work, or else in the middle.
  std::optional<int> stage_to_cut(const Roots& roots, const Usages& probed) const {
    std::vector<int> inner;
    for (auto entry = probed.rbegin(); entry != probed.rend(); ++entry) {
      const Stage& stage = stages()[entry->first];
      if (!is_storable(work_, entry->first)) continue;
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
    std::vector<int> members = members_of(stages(), {reader});
    if (stages()[reader].takes_softmax) {
      for (const int id : Scores(stages(), reader).own_stages) std::erase(members, id);
    }
    for (auto i = std::ssize(members) - 2; i >= 0; --i) {
      const int id = members[i];
      const Stage& stage = stages()[id];
      const bool repeated = stages()[reader].is_gemm() && stage.kernel != nullptr && stage.kernel->cost >= costly &&
                            work_for({id}) > target_.launch_cost;
      if (is_storable(work_, id) && ((stage.reduces() && stage.taps() > 0) || repeated)) return id;
    }
    return std::nullopt;
  }

  /// Does what `try_kernel` does, for roots that read the matrix product `id`.
  std::optional<int> try_gemm(const Roots& roots, int id, const Usages& probed) {
    const std::optional<Dims> axes = root_axes_of(stages()[id], stages()[roots[0]], probed.at(id).gemm_points);
    if (!axes) return id;
    if (const auto stage = operand_for_blas(work_, id)) return stage;
    if (const auto stage = heavy_operand(id)) return stage;
    for (auto entry = probed.rbegin(); entry != probed.rend(); ++entry) {
      if (entry->first == id || !stages()[entry->first].reduces()) continue;
      return stages()[entry->first].is_gemm() ? entry->first : id;
    }
    if (stages()[id].takes_softmax) return add_or_store(AttentionLaunch::launch(work_, id, roots, *axes), id);

    const Stage& root = stages()[roots[0]];
    const bool bare = roots.size() == 1 && (roots[0] == id || (is_cast(root) && root.operands[0].source == id));
    const auto call = bare ? blas_call(work_, stages()[id], root, strides_along(*axes, root)) : std::nullopt;
    if (!call && roots[0] != id && suits_blas(work_, id)) return id;

    std::optional<Launch> launch = gemm_launch(work_, id, roots, *axes);
    if (launch) launch->blas = call;
    return add_or_store(std::move(launch), id);
  }

  /// Adds the launch of the product `id` and its roots. Without one, that product had better be stored.
  std::optional<int> add_or_store(std::optional<Launch> launch, int id) {
    if (!launch) return id;
    launches_.push_back(std::move(*launch));
    return std::nullopt;
  }

  void plan(const Roots& roots) {
    while (const std::optional<int> stage = try_kernel(roots)) store(work_, *stage);
  }

  /// Adds the kernel, or stops at a stage that had better be stored.
  std::optional<int> try_kernel(const Roots& roots) {
    if (const auto stage = shared_stage(roots)) return stage;
    if (needs_whole_lines(stages()[roots[0]])) {
      if (const auto stage = heavy_operand(roots[0])) return stage;
      const std::vector<Launch> launches = launches_along_axis(work_, stages()[roots[0]]);
      launches_.insert(launches_.end(), launches.rbegin(), launches.rend());
      return std::nullopt;
    }
    Usages probed;
    if (!probe(work_, roots, probe_budget, probed)) {
      if (const auto stage = stage_to_cut(roots, probed)) return stage;
      probe(work_, roots, max_elements, probed);
    }
    for (auto entry = probed.rbegin(); entry != probed.rend(); ++entry) {
      if (stages()[entry->first].is_gemm()) return try_gemm(roots, entry->first, probed);
    }
    const Search search(work_, roots, probed);
    Search::Result kernel = search.groups();
    const auto waste = [&](double tolerated) {
      return wasteful_stage(roots, kernel->usage, static_cast<double>(kernel->mapping.threads()), tolerated);
    };
    // No tile would make up for this much.
    if (const auto stage = waste(32)) return stage;
    if (const auto stage = wider_stage(roots, *kernel)) return stage;
    if (roots.size() > 1 && (kernel->statements() > statement_budget || kernel->cost.spills)) {
      for (const int root : roots) plan({root});
      return std::nullopt;
    }
    kernel = search.tiles(std::move(kernel));
    if (const auto stage = waste(1)) return stage;
    launches_.push_back(kernel->launch());
    return std::nullopt;
  }

  Work& work_;
  const GpuTarget& target_;
  std::vector<Launch> launches_;
};

inline std::vector<Launch> fuse_and_schedule(Work& work) { return Fusion(work).run(); }

}  // namespace pleat::PLEAT_DETAIL::gpu
