// Runs the stages that work along one axis, each for one box.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/moves.hpp>
#include <span>

namespace pleat::detail {

/// The most operands of a gather, scan, sort or scatter.
inline constexpr int line_operands = 3;

inline void run_lines(const Stage& stage, const std::array<Region, line_operands>& operands, const Word* constants,
                      const Region& to, const Box& box) {
  const int count = static_cast<int>(stage.operands.size());
  if (stage.kind == StageKind::scatter) {
    const bool in_place = operands[0].first_of(box) == to.first_of(box);
    if (!in_place) copy_box(operands[0], to, box, stage.type);
    if (stage.spans.back().size() == 0) return;
  }

  Loops<1 + line_operands> lines;
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (axis == stage.axis) continue;
    lines.push_back({box[axis].size(), {to.steps[axis]}});
    for (int i = 0; i < count; ++i) lines.back().steps[1 + i] = operands[i].steps[axis];
  }
  lines.sort_by([](const auto& loop) { return -std::abs(loop.steps[0]); });
  coalesce(lines);
  const auto rows = pop_loop(lines);

  Block block{.rows = rows.extent,
              .columns = box[stage.axis].size(),
              .output = nullptr,
              .output_row_step = rows.steps[0],
              .taps = stage.spans.back().size(),
              .tap_offsets = nullptr,
              .constants = constants,
              .inputs = {},
              .output_column_step = to.steps[stage.axis]};
  std::array<const std::byte*, line_operands> starts{};
  for (int i = 0; i < count; ++i) starts[i] = operands[i].first_of(operand_box(stage, i, box));
  std::byte* const output = to.first_of(box);
  for_each_point(lines, [&](const auto& offsets) {
    block.output = output + offsets[0];
    for (int i = 0; i < count; ++i) {
      block.inputs[i] = {starts[i] + offsets[1 + i], rows.steps[1 + i], operands[i].steps[stage.axis]};
    }
    stage.kernel->run(block);
  });
}

}  // namespace pleat::detail
