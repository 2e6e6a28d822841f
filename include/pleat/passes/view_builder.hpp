// Adds stages that read and give views, and merges the parts of a view's axes where they cannot or should not stay.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/view.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class ViewBuilder : public Builder {
 public:
  using Builder::Builder;

  /// A stage over the fine axes of `view`, for its caller to adjust.
  Stage reading(StageKind kind, const View& view) const {
    const Dims extents = extents_of(fine_axes(view));
    Stage stage{kind, stages[view.source].type, extents, extents.size(), {access_of(view)}};
    if (kind != StageKind::copy) stage.operand_extents = extents;
    return stage;
  }

  /// Leaves `axis` with at most one part. Where steps cannot do that, a stage does the index arithmetic.
  void merge_parts(View& view, int axis) {
    view.axes[axis] = coalesced(view.axes[axis]);
    if (view.axes[axis].size() < 2) return;
    std::vector<Dims> parts = parts_of(view);
    parts[axis] = {product(parts[axis])};
    Stage stage = reading(StageKind::regroup, view);
    stage.axis = first_part(view, axis);
    view = add_over(stage, parts);
  }

  /// Leaves `axis` with exactly one part, and returns its place among the fine axes.
  int single_part(View& view, int axis) {
    merge_parts(view, axis);
    if (view.axes[axis].empty()) view.axes[axis] = {{1, view.no_step()}};
    return first_part(view, axis);
  }

  /// Adds a stage whose results are `parts`, and which reduces over `taps`.
  View add_over(Stage stage, const std::vector<Dims>& parts, DimsRef taps = {}) {
    stage.extents = {};
    for (const Dims& extents : parts) stage.extents.append(extents);
    stage.rank = stage.extents.size();
    stage.extents.append(taps);
    return view_of(add(std::move(stage)), parts);
  }

  View restride(View view, const Restriding& restriding) {
    for (int axis = 0; axis < restriding.origin.size(); ++axis) {
      if (!keeps_parts(restriding, axis, product(extents_of(view.axes[axis])))) merge_parts(view, axis);
    }
    return restrided(view, restriding);
  }

  View reshape(const View& view, const Dims& shape) {
    Grouping grouping = grouped_for(view, shape);
    for (int group = 0; group < std::ssize(grouping.extents); ++group) {
      if (!split(grouping.view.axes[group], grouping.extents[group])) merge_parts(grouping.view, group);
    }
    return *split_groups(grouping);
  }

  /// The parts into which all of `operands` can split `axis`. An operand that cannot agree has the axis merged.
  Dims agree_on_parts(std::vector<View>& operands, int axis, int64_t extent) {
    Dims parts = extent == 1 ? Dims{} : Dims{extent};
    if (extent == 0) return parts;
    merge_splinters(operands, axis);
    for (View& view : operands) {
      const auto common = common_split(parts, extents_of(coalesced(view.axes[axis])));
      if (common) parts = *common;
      if (!common) merge_parts(view, axis);
    }
    return parts;
  }

  /// An operand that interleaves a few planes, as a pool's gradient does, is merged where another has whole rows.
  /// Otherwise those rows would be taken apart, and so would all that later meets the map's results.
  void keep_rows_whole(const Node& map, std::vector<View>& operands) {
    const int64_t few = target.interleaved_planes;
    for (int axis = 0; axis < map.shape.size(); ++axis) {
      bool has_rows = false;
      Dims interleaved;
      for (int i = 0; i < std::ssize(operands); ++i) {
        if (graph.nodes[map.operands[i]].shape != map.shape) continue;
        const View& view = operands[i];
        const Axis parts = coalesced(view.axes[axis]);
        if (parts.size() == 1) has_rows |= memory_steps(stages, {view.source, {}, {parts[0].step}})[0] == 1;
        if (parts.size() > 1 && parts.back().extent <= few && map.shape[axis] > few * parts.back().extent)
          interleaved.push_back(i);
      }
      if (!has_rows) continue;
      for (const int64_t i : interleaved) {
        for (int own = map.shape.size() - 1; own >= 0; --own) merge_parts(operands[i], own);
      }
    }
  }

 private:
  /// Each level of a pyramid or of an FFT splits an axis once more, and all later stages would inherit its parts. So
  /// many are merged, and sooner if they would be forced on an operand that has fewer.
  void merge_splinters(std::vector<View>& operands, int axis) {
    constexpr size_t most_forced = 4;  // as the channels and the taps of a volume's windows
    constexpr size_t most = 8;
    if (std::none_of(operands.begin(), operands.end(),
                     [&](const View& view) { return view.axes[axis].size() > most_forced; }))
      return;
    size_t fewest = most;
    for (const View& view : operands) {
      const Axis parts = coalesced(view.axes[axis]);
      const bool is_broadcast = parts.size() == 1 && parts[0].step == view.no_step();
      if (!is_broadcast) fewest = std::min(fewest, parts.size());
    }
    for (View& view : operands) {
      if (coalesced(view.axes[axis]).size() > std::max(fewest, most_forced)) merge_parts(view, axis);
    }
  }
};

}  // namespace pleat::PLEAT_DETAIL
