// The calls for a box of a gather, scan, sort or scatter.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/region.hpp>
#include <span>

namespace pleat::detail {

/// The most operands of a gather, scan, sort or scatter.
inline constexpr int line_operands = 3;

inline void emit_lines(Emitter& out, const Stage& stage, const std::array<Region, line_operands>& operands,
                       Address constants, const Region& to, const Box& box) {
  const int count = static_cast<int>(stage.operands.size());
  if (stage.kind == StageKind::scatter) {
    copy_box(out, operands[0], to, box, stage.type, CopyKind::may_be_in_place);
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

  const BlockShape shape{rows.extent, box[stage.axis].size(), rows.steps[0], to.steps[stage.axis],
                         stage.spans.back().size()};
  std::array<Address, line_operands> starts{};
  for (int i = 0; i < count; ++i) starts[i] = operands[i].first_of(operand_box(stage, i, box));
  for_each_point(lines, [&](const auto& offsets) {
    std::array<CallInput, line_operands> inputs;
    for (int i = 0; i < count; ++i)
      inputs[i] = {starts[i] + offsets[1 + i], rows.steps[1 + i], operands[i].steps[stage.axis]};
    out.call({stage.kernel->run, shape, to.first_of(box) + offsets[0], constants}, std::span(inputs).first(count));
  });
}

}  // namespace pleat::detail
