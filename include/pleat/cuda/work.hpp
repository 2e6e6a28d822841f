// What the GPU's planner works on: a graph's stages, the traces of their formulas, and what is known of its buffers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <pleat/cuda/thresholds.hpp>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/simplify.hpp>
#include <pleat/plan/staging.hpp>
#include <pleat/scalar/trace.hpp>
#include <span>
#include <vector>

namespace pleat::detail::gpu {

/// A scatter of up to this many elements to each line is computed where it is read.
inline constexpr int64_t few_updates = 8;

/// Whether a stage is made by one of the routines of lines.hpp, and so has to be stored.
inline bool needs_whole_lines(const Stage& stage) {
  return stage.makes_whole_lines() && (stage.kind != StageKind::scatter || stage.spans[1].size() > few_updates);
}

/// The widest load, in bytes.
inline constexpr int widest_load = 16;

inline int alignment_of(uint64_t address) { return 1 << std::countr_zero(address | widest_load); }
inline int alignment_of(const std::byte* buffer) { return alignment_of(reinterpret_cast<uintptr_t>(buffer)); }

class Traces {
 public:
  /// The trace of a kernel whose constants start at `slot`. It appends the numbers of users' functions to `constants`.
  const Trace& of(const Kernel& kernel, int slot, std::vector<Word>& constants) {
    for (const Entry& entry : entries_) {
      if (entry.kernel == &kernel && entry.slot == slot) return entry.trace;
    }
    return entries_.emplace_back(Entry{&kernel, slot, record(kernel, slot, constants)}).trace;
  }

  /// Appends constants of the planner's own, before any trace is made. Returns where they start.
  int add_fixed(std::span<const Word> words, std::vector<Word>& constants) {
    for (std::vector<Word>* list : {&fixed_, &constants}) list->insert(list->end(), words.begin(), words.end());
    return static_cast<int>(constants.size() - words.size());
  }

  /// Appends the numbers that users' functions have now. Returns whether they still do the same with them.
  bool repeat(std::vector<Word>& constants) const {
    constants.insert(constants.end(), fixed_.begin(), fixed_.end());
    return std::all_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return !entry.trace.custom || record(*entry.kernel, entry.slot, constants) == entry.trace;
    });
  }

 private:
  struct Entry {
    const Kernel* kernel;
    int slot;
    Trace trace;
  };

  static Trace record(const Kernel& kernel, int slot, std::vector<Word>& constants) {
    Trace trace;
    const Recorder recorder(trace, constants, slot);
    trace.result = kernel.trace();
    return trace;
  }

  std::vector<Word> fixed_;
  std::deque<Entry> entries_;
};

/// A load stage here covers all that the graph reads through its buffer: `before` elements before the pointer, and
/// `extents` in all. A stage with a `part` deals its taps out in turn to the parts that its last result axis counts.
class Work {
 public:
  explicit Work(const Graph& graph) : constants(graph.constants) {
    // The CPU's parts suit a few threads.
    const Tuning given = std::exchange(
        tuning, {.part_taps = max_elements, .product_extent = std::min<int64_t>(thresholds.product_extent, 4)});
    const std::shared_ptr<void> restore(nullptr, [&](void* /*null*/) { tuning = given; });
    stages = Staging::of(graph);
    prune(stages);
    write_outputs_directly(stages);
    prune(stages);
    for (Stage& stage : stages) {
      if (stage.kind == StageKind::load) measure(stage, graph);
      if (stage.sums_moments()) stage.slot = traces.add_fixed(constants_of_moments(stage), constants);
      if (stage.multiplies) {
        const auto [batch, rows, columns, depth] = product_shape(stage, stage.extents);
        stage.multiplies = std::min({rows, columns, 2 * depth}) >= thresholds.product_extent;
      }
    }
    for (const std::byte* buffer : graph.buffers) alignments.push_back(alignment_of(buffer));
  }

  const Trace& trace(const Kernel& kernel, int slot) { return traces.of(kernel, slot, constants); }

  /// Returns its buffer, which follows those of the graph.
  int add_temporary(int64_t bytes) {
    temporaries.push_back(bytes);
    alignments.push_back(widest_load);
    return static_cast<int>(alignments.size()) - 1;
  }

  void drop_temporary() {
    temporaries.pop_back();
    alignments.pop_back();
  }

  void store(Stage& stage) {
    stage.buffer = add_temporary(stage.bytes());
    stage.strides = dense_strides(stage, stage.extents);
  }

  Stages stages;
  Traces traces;
  std::vector<Word> constants;
  std::vector<int> alignments;       // of each buffer, in bytes
  std::vector<int64_t> temporaries;  // their bytes

 private:
  static void measure(Stage& stage, const Graph& graph) {
    Range all{0, 0};
    for (const Node& node : graph.nodes) {
      if (node.primitive != Primitive::load || node.slot != stage.buffer || node.type != stage.type) continue;
      const Range own = reach("load", node.shape, node.strides);
      all = {std::min(all.begin, own.begin), std::max(all.end, own.end)};
    }
    stage.before = {-all.begin};
    stage.extents = {stage.size() == 0 ? 0 : all.size()};
  }
};

}  // namespace pleat::detail::gpu
