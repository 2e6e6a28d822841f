// The calls for a box of a stage that works along an axis.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/cpu/codegen/region.hpp>
#include <pleat/cpu/schedule/line_cost.hpp>
#include <span>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Takes the last of a gather's `lines` if that goes through a few interleaved channels, and the one before it shares
/// its indices and weights too. Returns the count of those channels, or 1. The steps begin with those of `to` and
/// `source`.
template <int Arrays>
uint8_t pop_channels(const Stage& stage, Loops<Arrays>& lines, const Region& source, const Region& to) {
  if (lines.size() < 2 || lines.back().extent >= lanes) return 1;
  const auto is_shared = [](const Loop<Arrays>& loop) { return loop.steps[2] == 0 && loop.steps[3] == 0; };
  const auto [count, steps] = lines.back();
  const bool has_pixels = steps[0] == size_of(stage.type) && to.steps[stage.axis] == count * steps[0] &&
                          steps[1] == size_of(stage.kernel->inputs[0]) && source.steps[stage.axis] == count * steps[1];
  return has_pixels && is_shared(lines.back()) && is_shared(lines[lines.size() - 2])
             ? static_cast<uint8_t>(lines.pop_back().extent)
             : 1;
}

/// The place of the innermost loop that has at least `width` lines, or else of the longest. It is -1 if there is none.
template <int Arrays>
int place_of_rows(const Loops<Arrays>& lines, int64_t width) {
  int at = lines.size() - 1;
  for (int i = at - 1; i >= 0 && lines[at].extent < width; --i) at = lines[i].extent > lines[at].extent ? i : at;
  return at;
}

/// The fewest lines that are worth a call of a kernel that takes them in turn: many, if they are short. Rows of pixels
/// have to be those that `pop_channels` has found to share their indices.
inline int64_t least_lines(int64_t length, int channels) { return channels == 1 && length < 4 * lanes ? lanes : 1; }

class LineCalls {
 public:
  using Regions = std::array<Region, max_inputs>;

  /// `box` includes a scatter's chunk. `table` is working memory, which is in use until the last call is emitted.
  static void emit(Emitter& out, const Stage& stage, DType index_type, const Regions& operands, Address constants,
                   const Region& to, const Box& box, std::vector<int64_t>& table) {
    if (stage.kind == StageKind::scatter) {
      if (!stage.reduces() || box.back().begin == 0)
        copy_box(out, operands[0], to, box, stage.type, CopyKind::may_be_in_place);
      if (stage.spans.back().size() == 0) return;
    }
    // The series of dilated windows have to be of one length. What that leaves over comes first.
    Box even = box;
    if (const std::optional<Sliding> rolling = rolling_lines(stage)) {
      Range& windows = even[rolling->axis];
      const int64_t spare = windows.size() > rolling->dilation ? windows.size() % rolling->dilation : 0;
      peel_borders(even, rolling->axis, {windows.begin + spare, windows.end},
                   [&](const Box& first) { emit(out, stage, index_type, operands, constants, to, first, table); });
    }
    LineCalls calls(stage, operands, to, even);
    if (stage.kind == StageKind::select) calls.call_.shape.tap_offsets = out.keep(taps_of(stage, operands[0], table));
    if (stage.kind == StageKind::gather)
      calls.call_.shape.reads_memory = stage.spans[0].size() * std::abs(operands[0].steps[stage.axis]) > 64 << 10;
    calls.call_.shape.index_type = index_type;
    calls.call_.constants = constants;
    calls.choose_rows();
    calls.emit(out);
  }

 private:
  using LineLoop = Loop<1 + max_inputs>;  // the output, and then the inputs

  LineCalls(const Stage& stage, const Regions& operands, const Region& to, const Box& box)
      : stage_(stage), count_(static_cast<int>(stage.operands.size())) {
    const std::optional<Sliding> rolling = rolling_lines(stage);
    for (int axis = 0; axis < stage.rank; ++axis) {
      LineLoop loop{box[axis].size(), {to.steps[axis]}};
      for (int i = 0; i < count_; ++i)
        loop.steps[1 + i] =
            operands[i].steps[axis <= stage.axis ? axis : axis + operands[i].steps.size() - stage.extents.size()];
      if (rolling && axis == rolling->axis && loop.extent > rolling->dilation) {
        windows_ = loop.by(rolling->dilation, loop.extent / rolling->dilation);
        loop.extent = rolling->dilation;
      }
      if (axis == stage.axis) along_ = loop;
      if (axis != stage.axis) lines_.push_back(loop);
    }
    // The rows of a gather had best share their indices. A select reads many elements for each that it writes.
    const bool gathers = stage.kind == StageKind::gather;
    const int dense = stage.kind == StageKind::select ? 1 : 0;
    lines_.sort_by(
        [&](const LineLoop& loop) { return std::pair(gathers && loop.steps[2] == 0, -std::abs(loop.steps[dense])); });
    coalesce(lines_);
    call_ = {.routine = stage.kernel->run,
             .shape = {.taps = (stage.reduces() ? box.back() : stage.spans.back()).size()},
             .output = to.first_of(box)};
    if (gathers) call_.shape.channels = pop_channels(stage, lines_, operands[0], to);
    for (int i = 0; i < count_; ++i) starts_[i] = operands[i].first_of(operand_box(stage, i, box));
  }

  static const std::vector<int64_t>& taps_of(const Stage& stage, const Region& operand, std::vector<int64_t>& table) {
    table = {length(merged_extents(stage))};
    for (int axis = stage.axis; const int64_t extent : merged_extents(stage))
      table.insert(table.end(), {extent, operand.steps[axis++]});
    return table;
  }

  /// The fewest lines that are worth a call. That is a vector of them, if each lane takes one.
  int64_t least_rows() const {
    if (stage_.kernel->width > 1) return stage_.kernel->width;
    return least_lines(stage_.kind == StageKind::gather ? along_.extent : call_.shape.taps, call_.shape.channels);
  }

  /// Chooses the lines of one call.
  void choose_rows() {
    const int64_t width = least_rows();
    const int at = place_of_rows(lines_, width);
    const bool fills_vectors = at >= 0 && lines_[at].extent >= width;

    if (windows_.extent > 1 && stage_.kind == StageKind::select) {
      rows_ = std::exchange(windows_, {1, {}});
    } else if (windows_.extent >= width && !(fills_vectors && suits_lanes(lines_[at]))) {
      // Each lane takes a stretch of one series. They overlap by the windows that are left over.
      const int64_t stretch = windows_.extent / width;
      rows_ = windows_.by(stretch, width);
      windows_.extent -= stretch * (width - 1);
    } else if (at >= 0) {
      rows_ = lines_.erase(at);
    }
  }

  /// Whether series are better side by side in the lanes than each cut into stretches.
  bool suits_lanes(const LineLoop& series) const {
    return series.steps[1] == size_of(stage_.kernel->inputs[0]) || windows_.extent < 8 * lanes * call_.shape.taps;
  }

  void emit(Emitter& out) {
    const LineLoop& columns = stage_.summarises_lines() ? windows_ : along_;
    BlockShape& shape = call_.shape;
    shape.rows = rows_.extent;
    shape.output_row_step = rows_.steps[0];
    shape.columns = columns.extent;
    shape.output_column_step = columns.steps[0];
    shape.parts = along_.extent;
    shape.part_step = along_.steps[0];
    const LineLoop planes = stage_.kernel->takes_planes ? pop_loop(lines_) : LineLoop{1, {}};
    shape.planes = planes.extent;
    shape.output_plane_step = planes.steps[0];
    const Address output = call_.output;
    for_each_point(lines_, [&](const auto& offsets) {
      std::array<CallInput, max_inputs> inputs;
      for (int i = 0; i < count_; ++i)
        inputs[i] = {starts_[i] + offsets[1 + i], rows_.steps[1 + i], along_.steps[1 + i], planes.steps[1 + i]};
      call_.output = output + offsets[0];
      out.call(call_, std::span(inputs).first(count_));
    });
  }

  const Stage& stage_;
  int count_;  // of the inputs
  Loops<1 + max_inputs> lines_;
  LineLoop rows_{1, {}};
  LineLoop windows_{1, {}};  // along which the lines slide
  LineLoop along_{};
  std::array<Address, max_inputs> starts_{};
  Call call_{};
};

}  // namespace pleat::PLEAT_DETAIL
