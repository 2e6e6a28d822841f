// Writes a plan's loop nests out for people to read.
#pragma once

#include <algorithm>
#include <cmath>
#include <pleat/cpu/plan.hpp>
#include <pleat/ir/bands.hpp>
#include <pleat/ir/plan.hpp>
#include <pleat/ir/print.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Description {
 public:
  Description(const CpuPlan& plan, size_t given_buffers) : plan_(plan) {
    int inputs = 0;
    int scratch = 0;
    int outputs = 0;
    int temporaries = 0;
    for (const Stage& stage : plan.stages) {
      const bool temporary = stage.schedule.buffer >= static_cast<int>(given_buffers);
      names_.push_back(stage.kind == StageKind::load ? text("in", inputs++)
                       : temporary                   ? text("temporary", temporaries++)
                       : stage.stored()              ? text("out", outputs++)
                                                     : text("s", scratch++));
    }
  }

  Plan on_threads(int threads) const {
    Plan result{.vector_width = lanes, .loops = {}};
    for (const int64_t bytes : plan_.temporaries) result.temporary_bytes += bytes;
    double time = 0;
    for (const LoopNest& nest : plan_.nests) time += nest.time;
    for (const LoopNest& nest : plan_.nests) {
      if (sweeps_memory(nest)) ++result.passes;
      result.scratch_bytes = std::max(result.scratch_bytes, nest.scratch_bytes + plan_.target.pack_bytes);
      result.threads =
          std::max(result.threads, static_cast<int>(std::min<int64_t>(threads, nest.most_threads(plan_.target))));
      result.loops += text("for each of ", nest.tiles, nest.tiles == 1 ? " tile " : " tiles ", nest.tile, " of ",
                           Dims(nest.stages[nest.roots[0]].shape()));
      if (plan_.nests.size() > 1)
        result.loops += text(", about ", std::lround(100 * nest.time / time), "% of the time");
      result.loops += ":\n";
      write_loop(result.loops, nest, StageTiling::tile_loop, "  ");
    }
    return result;
  }

 private:
  /// A nest that only finishes a reduction from its few partial results is not counted as a pass over memory.
  static bool sweeps_memory(const LoopNest& nest) {
    int64_t merged = 0;
    int64_t largest = 0;
    for (const int id : nest.members) {
      const Stage& stage = nest.stages[id];
      int64_t& work = merges_parts(nest.stages, stage) ? merged : largest;
      work = std::max(work, product(stage.extents));
    }
    return largest > merged;
  }

  void write_loop(std::string& lines, const LoopNest& nest, int loop, const std::string& indent) const {
    for (const int id : nest.members) {
      const Stage& stage = nest.stages[id];
      const StageTiling& tiling = nest.tilings[id];
      if (tiling.loop != loop) continue;
      const Dims taps = stage.tap_extents();
      const bool chunked = tiling.chunk != taps && !tiling.inside.empty();
      if (chunked) lines += text(indent, "for each chunk ", tiling.chunk, " of ", taps, ":\n");
      const std::string inner = chunked ? indent + "  " : indent;
      write_loop(lines, nest, id, inner);
      std::vector<std::string> operands;
      operands.reserve(stage.operands.size());
      for (const Access& access : stage.operands) operands.push_back(names_[nest.origins[access.source]]);
      lines += text(inner, names_[nest.origins[id]], tiling.box, " = ", formula_text(stage, operands));
      if (stage.kernel != nullptr && stage.kernel->lane != DType::int64)
        lines += text(", in lanes of ", name_of(stage.kernel->lane));
      if (stage.is_gemm()) lines += ", a matrix product";
      if (band_of(stage, plan_.target)) lines += ", a banded product";
      if (tiling.deferred) lines += ", only at the borders";
      if (stage.reduces_along_vectors()) lines += ", vectors along the taps";
      if (repeats(nest, id) >= 1.5 && tiling.box != stage.shape())
        lines += text(", computed ", std::lround(repeats(nest, id)), " times over");
      lines += '\n';
    }
  }

  const CpuPlan& plan_;
  std::vector<std::string> names_;
};

}  // namespace pleat::PLEAT_DETAIL
