// The calls for a box of a weighted gather.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/region.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether the last of `lines` goes through a few interleaved channels, and the one before it shares its taps too.
inline bool has_pixels(const Stage& stage, const Loops<4>& lines, const Region& source, const Region& to) {
  if (lines.size() < 2 || lines.back().extent >= lanes) return false;
  const auto [count, steps] = lines.back();
  const auto& outer = lines[lines.size() - 2].steps;
  return steps == std::array<int64_t, 4>{size_of(stage.kernel->inputs[0]), 0, 0, size_of(stage.type)} &&
         source.steps[stage.axis] == count * steps[0] && to.steps[stage.axis] == count * steps[3] && outer[1] == 0 &&
         outer[2] == 0;
}

/// The operands are the source, the index and the weight. `table` is room for the offsets of the taps.
inline void emit_weighted_gather(Emitter& out, const Stage& stage, DType index_type,
                                 const std::array<Region, 3>& operands, const Region& to, const Box& box,
                                 std::vector<int64_t>& table) {
  const auto& [source, index, weight] = operands;
  Loops<2> taps;
  for (int axis = stage.rank; const int64_t extent : stage.gathered_taps) {
    taps.push_back({extent, {index.steps[axis], weight.steps[axis]}});
    ++axis;
  }
  table.clear();
  for_each_point(taps, [&](const auto& offsets) { table.insert(table.end(), offsets.begin(), offsets.end()); });

  Loops<4> lines;
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (axis != stage.axis)
      lines.push_back({box[axis].size(), {source.steps[axis], index.steps[axis], weight.steps[axis], to.steps[axis]}});
  }
  // The rows of a call are the lines that share their taps, and of those the nearest to one another.
  lines.sort_by(
      [](const auto& loop) { return std::pair(loop.steps[1] == 0 && loop.steps[2] == 0, -std::abs(loop.steps[3])); });
  coalesce(lines);
  const auto channels = has_pixels(stage, lines, source, to) ? lines.pop_back().extent : 1;
  const auto rows = pop_loop(lines);

  BlockShape shape{rows.extent,          box[stage.axis].size(), rows.steps[3],
                   to.steps[stage.axis], count_points(taps),     out.keep(table)};
  shape.channels = static_cast<uint8_t>(channels);
  shape.parts = stage.spans[0].size();
  shape.index_type = index_type;
  for_each_point(lines, [&](const auto& offsets) {
    std::array<CallInput, 3> inputs;
    for (int i = 0; i < 3; ++i)
      inputs[i] = {operands[i].first_of(operand_box(stage, i, box)) + offsets[i], rows.steps[i],
                   operands[i].steps[stage.axis]};
    out.call({stage.kernel->run, shape, to.first_of(box) + offsets[3]}, inputs);
  });
}

}  // namespace pleat::PLEAT_DETAIL
