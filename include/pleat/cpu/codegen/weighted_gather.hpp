// The calls for a box of a weighted gather.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/along_axis.hpp>
#include <pleat/cpu/codegen/region.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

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
      lines.push_back({box[axis].size(), {to.steps[axis], source.steps[axis], index.steps[axis], weight.steps[axis]}});
  }
  // The rows of a call are the lines that share their taps, and of those the nearest to one another.
  lines.sort_by(
      [](const auto& loop) { return std::pair(loop.steps[2] == 0 && loop.steps[3] == 0, -std::abs(loop.steps[0])); });
  coalesce(lines);
  const uint8_t channels = pop_channels(stage, lines, source, to);
  const int at = place_of_rows(lines, least_lines(box[stage.axis].size(), channels));
  const Loop<4> rows = at < 0 ? pop_loop(lines) : lines.erase(at);

  BlockShape shape{rows.extent,          box[stage.axis].size(), rows.steps[0],
                   to.steps[stage.axis], count_points(taps),     out.keep(table)};
  shape.channels = channels;
  shape.parts = stage.spans[0].size();
  shape.index_type = index_type;
  for_each_point(lines, [&](const auto& offsets) {
    std::array<CallInput, 3> inputs;
    for (int i = 0; i < 3; ++i)
      inputs[i] = {operands[i].first_of(operand_box(stage, i, box)) + offsets[1 + i], rows.steps[1 + i],
                   operands[i].steps[stage.axis]};
    out.call({stage.kernel->run, shape, to.first_of(box) + offsets[0]}, inputs);
  });
}

}  // namespace pleat::PLEAT_DETAIL
