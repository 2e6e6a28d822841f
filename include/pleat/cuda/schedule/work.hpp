// What the GPU's planner works on: a graph's stages, the traces of their formulas, and what is known of its buffers.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <pleat/cuda/codegen/traces.hpp>
#include <pleat/cuda/schedule/temporaries.hpp>
#include <pleat/cuda/target.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/ir/gemm.hpp>
#include <pleat/ir/graph.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// Whether a stage is made by one of the routines of codegen/along_axis.hpp, and so has to be stored. A scatter of few
/// updates is computed where it is read.
inline bool needs_whole_lines(const Stage& stage) {
  constexpr int64_t few_updates = 8;
  return stage.makes_whole_lines() && (stage.kind != StageKind::scatter || stage.spans[1].size() > few_updates);
}

/// Whether a matrix product is large enough for shared memory.
inline bool is_tiled_gemm(const Stage& stage, const GpuTarget& target) {
  if (!stage.is_gemm()) return false;
  if (stage.takes_softmax) return true;  // No other kernel takes one.
  const auto [batch, rows, columns, depth] = gemm_shape(stage, stage.extents);
  return std::min({rows, columns, 2 * depth}) >= target.tiled_gemm_extent;
}

/// The widest load, in bytes.
inline constexpr int widest_load = 16;

inline int alignment_of(uint64_t address) { return 1 << std::countr_zero(address | widest_load); }
inline int alignment_of(const std::byte* buffer) { return alignment_of(reinterpret_cast<uintptr_t>(buffer)); }

/// For each stage, a box around the results on which the outputs depend.
inline std::vector<Box> needed_boxes(const Stages& stages) {
  std::vector<Box> boxes;
  for (const Stage& stage : stages) boxes.push_back(whole_box(stage.shape()));
  std::vector<bool> is_read(stages.size(), false);
  for (auto id = std::ssize(stages) - 1; id >= 0; --id) {
    for (int i = 0; i < std::ssize(stages[id].operands); ++i) {
      const Access& access = stages[id].operands[i];
      const Box points = operand_box(stages[id], i, with_taps(stages[id], boxes[id]));
      if (is_empty(points) || stages[access.source].stored()) continue;
      const Box read = image(access, points);
      boxes[access.source] = is_read[access.source] ? hull(boxes[access.source], read) : read;
      is_read[access.source] = true;
    }
  }
  return boxes;
}

class Work {
 public:
  /// It stores the stages that no kernel could compute in its registers, and those that are materialized.
  Work(const Graph& graph, Stages given, const GpuTarget& its_target)
      : target(its_target),
        stages(std::move(given)),
        temporaries(stages, graph.buffers.size(), its_target),
        constants(graph.constants),
        needed_(needed_boxes(stages)) {
    for (const std::byte* buffer : graph.buffers) alignments_.push_back(alignment_of(buffer));
    for (Stage& stage : stages) {
      if (stage.sums_moments()) stage.slot = traces.add_fixed(constants_of_moments(stage), constants);
      if (!stage.stored() && (stage.must_be_stored() || needs_whole_lines(stage))) temporaries.store(stage, stage.type);
      // A plan serves only the graphs whose constants are equal where its own were, so this zero keeps that rank at 0.
      if (starts_at_first_rank(stage)) traces.add_fixed(std::array{Word{0}}, constants);
    }
  }

  const Trace& trace(const Kernel& kernel, int slot) { return traces.of(kernel, slot, constants); }

  /// The box of one of `stages` on which the outputs depend.
  const Box& needed_of(const Stage& stage) const { return needed_[&stage - stages.data()]; }

  /// Whether a stage is a sort whose results start at rank 0, as those of `topk` do.
  bool starts_at_first_rank(const Stage& stage) const {
    return stage.kind == StageKind::sort && constants[stage.slot + 1] == 0;
  }

  /// The bytes to which a buffer is known to be aligned.
  int alignment(int buffer) const { return buffer < std::ssize(alignments_) ? alignments_[buffer] : widest_load; }

  /// Whether a constant is zero wherever this plan runs. Constants that are equal now stay so (runtime/executable.hpp),
  /// and the first of a matrix product is the zero that its sums start from.
  bool stays_zero(int slot) const {
    const auto starts_alike = [&](const Stage& stage) { return stage.is_gemm() && constants[stage.slot] == 0; };
    return constants[slot] == 0 && std::any_of(stages.begin(), stages.end(), starts_alike);
  }

  const GpuTarget& target;
  Stages stages;
  Temporaries temporaries;
  Traces traces;
  std::vector<Word> constants;

 private:
  std::vector<Box> needed_;
  std::vector<int> alignments_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
