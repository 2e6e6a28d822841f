// Where the stages of a tile are: in their buffers if they are stored, and else in scratch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/codegen/region.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class TileRegions {
 public:
  /// `scratch` is working memory.
  TileRegions(const LoopNest& nest, const LoopProgram& program, std::vector<Region>& scratch)
      : stages_(nest.stages), nest_(nest), program_(program), scratch_(scratch) {
    scratch.resize(std::max(scratch.size(), stages_.size()));
    // A stage that no tile needs, such as the source of a pad's far border, is still asked where it is.
    for (const int id : nest.members) scratch[id] = {{}, Dims(stages_[id].rank, 0)};
  }

  Region of_root(int id) const { return stored_region(stages_[id], StageBases(program_, id).results()); }

  /// Notes where the readers of an unstored stage will find it.
  const Region& place(int id, const Region& region) { return scratch_[id] = region; }

  /// Where an operand is, by the indices of the stage `id` that reads it.
  Region operand(int id, int index) const {
    const Access& access = stages_[id].operands[index];
    const Stage& source = stages_[access.source];
    if (!source.stored()) return scratch_[access.source].through(access);
    // Equal operands share a cursor, which shows the loop driver that it need pack only one.
    const std::vector<Access>& all = stages_[id].operands;
    const auto first = stages_[id].works_along_axis()
                           ? index
                           : static_cast<int>(std::find(all.begin(), all.end(), access) - all.begin());
    return stored_region(source, StageBases(program_, id).operand(first)).through(access);
  }

  /// A pad's source, by the pad's own indices.
  Region inside_of(int pad) const {
    Region source = operand(pad, 0);
    source.origin.offset -= dot(stages_[pad].before, source.steps);
    return source;
  }

  /// A pad away from its borders is only its source, and so is a regroup of evenly spaced parts. The source must have
  /// the rows that their readers expect.
  bool borrows_source(int id, const Box& box) {
    const Stage& stage = stages_[id];
    const bool pads = stage.kind == StageKind::pad;
    if (pads ? !is_clear_of_borders(stage, box, Dims(stage.rank, 1)) : stage.kind != StageKind::regroup) return false;
    if (nest_.tilings[stage.operands[0].source].is_in_reader) return false;
    Region source = pads ? inside_of(id) : operand(id, 0);
    for (const int64_t extent : pads ? DimsRef() : merged_extents(stage).subspan(1)) {
      if (const int64_t outer = source.steps.erase(stage.axis); outer != extent * source.steps[stage.axis])
        return false;
    }
    if (source.steps[stage.inner_axis()] != size_of(stage.type)) return false;
    scratch_[id] = source;
    return true;
  }

 private:
  /// A stored stage, from the cursor at `base`.
  static Region stored_region(const Stage& stage, int base) {
    const int size = size_of(stage.type);
    return {{base, stage.schedule.offset * size}, scaled(stage.schedule.strides, size)};
  }

  const Stages& stages_;
  const LoopNest& nest_;
  const LoopProgram& program_;
  std::vector<Region>& scratch_;  // for each stage
};

}  // namespace pleat::PLEAT_DETAIL
