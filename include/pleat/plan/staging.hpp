// The planner's first step: turns each node of a graph into a view of a stage.
#pragma once

#include <cstdint>
#include <pleat/core/layout.hpp>
#include <pleat/plan/factoring.hpp>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/stage.hpp>
#include <pleat/plan/view.hpp>
#include <vector>

namespace pleat::detail {

class Staging {
 public:
  /// The stages of a graph. Each output that has elements is a stored copy at the end.
  static Stages of(const Graph& graph, Factoring factoring = Factoring::for_gpu) {
    Staging staging(graph, factoring);
    for (const Node& node : graph.nodes) staging.views_.push_back(staging.view_for(node));
    for (const Output& output : graph.outputs) staging.store(output);
    return std::move(staging.stages_);
  }

 private:
  Staging(const Graph& graph, Factoring factoring) : graph_(graph), factoring_(factoring) {}

  View view_for(const Node& node) {
    if (product(node.shape) == 0) return nothing(node);
    switch (node.primitive) {
      case Primitive::load:
        return load(node);
      case Primitive::iota:
        return view_of(add_stage(stages_, {StageKind::iota, node.type, node.shape, 1}), {node.shape});
      case Primitive::restride:
        return restride(views_[node.operands[0]], node.restriding);
      case Primitive::reshape:
        return reshape(views_[node.operands[0]], node.shape);
      case Primitive::pad:
        return pad(node);
      case Primitive::fold:
        return fold(node);
      case Primitive::map:
      case Primitive::reduce:
        return compute(node);
      case Primitive::join:
        return along_axis(StageKind::join, node);
      case Primitive::gather:
        return along_axis(StageKind::gather, node);
      case Primitive::scan:
        return along_axis(StageKind::scan, node);
      case Primitive::sort:
        return along_axis(StageKind::sort, node);
      default:
        return along_axis(StageKind::scatter, node);
    }
  }

  int add_load(DType type, int buffer, int64_t extent) {
    stages_.push_back({.kind = StageKind::load,
                       .type = type,
                       .extents = {extent},
                       .rank = 1,
                       .order = {0},
                       .buffer = buffer,
                       .strides = {1}});
    return static_cast<int>(stages_.size()) - 1;
  }

  /// A view without elements. Nothing ever reads its source.
  View nothing(const Node& node) {
    View view{add_load(node.type, 0, 0), {0}, {}};
    for (const int64_t extent : node.shape) view.axes.push_back(plain_axis(extent, {0}));
    return view;
  }

  View load(const Node& node) {
    View view{add_load(node.type, node.slot, reach("load", node.shape, node.strides).size()), {0}, {}};
    for (int axis = 0; axis < node.shape.size(); ++axis) {
      view.axes.push_back(plain_axis(node.shape[axis], {node.strides[axis]}));
    }
    return view;
  }

  static std::vector<Dims> parts_of(const View& view) {
    std::vector<Dims> parts;
    for (const Axis& axis : view.axes) parts.push_back(extents_of(axis));
    return parts;
  }

  /// Where the parts of `axis` begin among all of the view's fine axes.
  static int first_part(const View& view, int axis) {
    size_t count = 0;
    for (int i = 0; i < axis; ++i) count += view.axes[i].size();
    return static_cast<int>(count);
  }

  /// A stage over the fine axes of `view`, for its caller to adjust.
  Stage reading(StageKind kind, const View& view) const {
    const Dims extents = extents_of(fine_axes(view));
    Stage stage{kind, stages_[view.source].type, extents, extents.size(), {access_of(view)}};
    stage.operand_extents = extents;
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
    return view_of(
        stage.kind == StageKind::compute ? Computations(stages_, factoring_).add(stage) : add_stage(stages_, stage),
        parts);
  }

  View restride(View view, const Restriding& restriding) {
    for (int axis = 0; axis < restriding.origin.size(); ++axis) {
      if (!keeps_parts(restriding, axis, product(extents_of(view.axes[axis])))) merge_parts(view, axis);
    }
    return restrided(view, restriding);
  }

  View reshape(const View& view, const Dims& shape) {
    // Group the old axes, and the new ones, wherever both lists have come to the same number of elements.
    View grouped{view.source, view.origin, {}};
    std::vector<Dims> targets;
    size_t next = 0;
    int64_t have = 1;
    int64_t want = 1;
    for (const int64_t extent : shape) {
      if (have == want) {
        grouped.axes.emplace_back();
        targets.emplace_back();
      }
      targets.back().push_back(extent);
      for (want *= extent; have < want; ++next) {
        append(grouped.axes.back(), view.axes[next]);
        have *= product(extents_of(view.axes[next]));
      }
    }
    for (int group = 0; group < std::ssize(targets); ++group) {
      if (!split(grouped.axes[group], targets[group])) merge_parts(grouped, group);
    }
    View result{grouped.source, grouped.origin, {}};
    for (size_t group = 0; group < targets.size(); ++group) {
      const std::vector<Axis> axes = *split(grouped.axes[group], targets[group]);
      for (const Axis& axis : axes) result.axes.push_back(axis);
    }
    return result;
  }

  View pad(const Node& node) {
    const Dims& old_shape = graph_.nodes[node.operands[0]].shape;
    const auto padded = [&](int axis) { return node.before[axis] != 0 || node.shape[axis] != old_shape[axis]; };
    View view = views_[node.operands[0]];
    for (int axis = 0; axis < node.shape.size(); ++axis) {
      if (padded(axis)) merge_parts(view, axis);
    }
    std::vector<Dims> parts = parts_of(view);
    Dims before;
    for (int axis = 0; axis < node.shape.size(); ++axis) {
      if (padded(axis)) {
        single_part(view, axis);
        parts[axis] = {node.shape[axis]};
      }
      before.resize(before.size() + parts[axis].size(), node.before[axis]);
    }
    Stage stage = reading(StageKind::pad, view);
    stage.before = before;
    stage.mode = node.mode;
    stage.slot = node.slot;
    return add_over(stage, parts);
  }

  View fold(const Node& node) {
    View view = views_[node.operands[0]];
    const int taps = node.shape.size();
    merge_parts(view, taps);
    const int windows = single_part(view, node.folding.axis);
    single_part(view, taps);
    Stage stage = reading(StageKind::fold, view);
    stage.folding = {windows, node.folding.step, node.folding.dilation};
    stage.kernel = node.kernel;
    stage.slot = node.slot;
    std::vector<Dims> parts = parts_of(view);
    parts.pop_back();
    parts[node.folding.axis] = {node.shape[node.folding.axis]};
    return add_over(stage, parts, Dims{stage.operand_extents.back()});
  }

  /// The parts into which all of `operands` can split `axis`. An operand that cannot agree has the axis merged.
  Dims agree_on_parts(std::vector<View>& operands, int axis, int64_t extent) {
    Dims parts = extent == 1 ? Dims{} : Dims{extent};
    if (extent == 0) return parts;
    for (View& view : operands) {
      const auto common = common_split(parts, extents_of(coalesced(view.axes[axis])));
      if (common) parts = *common;
      if (!common) merge_parts(view, axis);
    }
    return parts;
  }

  View compute(const Node& node) {
    const Dims& domain = node.domain;
    std::vector<View> operands;
    for (const int64_t operand : node.operands) {
      operands.push_back(restrided(views_[operand], movement::expand("map", graph_.nodes[operand].shape, domain)));
    }
    std::vector<Dims> parts(domain.size());
    for (int axis = 0; axis < domain.size(); ++axis) parts[axis] = agree_on_parts(operands, axis, domain[axis]);

    const auto reduced = [&](int axis) { return node.shape[axis] != domain[axis]; };
    Stage stage{.kind = StageKind::compute,
                .type = node.type,
                .extents = {},
                .rank = 0,
                .kernel = node.kernel,
                .slot = node.slot};
    for (const View& view : operands) {
      View sorted{view.source, view.origin, {}};
      for (const bool taps : {false, true}) {
        for (int axis = 0; axis < domain.size(); ++axis) {
          if (reduced(axis) == taps) sorted.axes.push_back(in_parts(view.axes[axis], parts[axis]));
        }
      }
      stage.operands.push_back(access_of(sorted));
    }
    Dims taps;
    for (int axis = 0; axis < domain.size(); ++axis) {
      if (reduced(axis)) taps.append(std::exchange(parts[axis], {}));
    }
    return add_over(stage, parts, taps);
  }

  View along_axis(StageKind kind, const Node& node) {
    std::vector<View> operands;
    Stage stage{.kind = kind, .type = node.type, .extents = {}, .rank = 0, .kernel = node.kernel, .slot = node.slot};
    for (const int64_t operand : node.operands) {
      const Dims& own = graph_.nodes[operand].shape;
      Dims shape = node.shape;
      shape[node.axis] = -1;
      operands.push_back(restrided(views_[operand], movement::expand("map", own, shape)));
      merge_parts(operands.back(), node.axis);
      const int64_t start = kind == StageKind::join && !stage.spans.empty() ? stage.spans.back().end : 0;
      stage.spans.push_back({start, start + own[node.axis]});
    }
    std::vector<Dims> parts(node.shape.size());
    for (int axis = 0; axis < node.shape.size(); ++axis) {
      parts[axis] = axis == node.axis ? Dims{node.shape[axis]} : agree_on_parts(operands, axis, node.shape[axis]);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      View& view = operands[i];
      for (int axis = 0; axis < node.shape.size(); ++axis) {
        if (axis != node.axis) view.axes[axis] = in_parts(view.axes[axis], parts[axis]);
      }
      stage.axis = single_part(view, node.axis);
      add_scaled(view.origin, view.axes[node.axis][0].step, -stage.spans[i].begin);
      stage.operands.push_back(access_of(view));
    }
    return add_over(stage, parts);
  }

  void store(const Output& output) {
    if (product(graph_.nodes[output.node].shape) == 0) return;
    const View& view = views_[output.node];
    Stage stage = reading(StageKind::copy, view);
    stage.buffer = output.buffer;
    for (int axis = 0; axis < output.strides.size(); ++axis) {
      const Dims parts = extents_of(view.axes[axis]);
      stage.strides.append(scaled(row_major_strides(parts), output.strides[axis]));
    }
    add_stage(stages_, stage);
  }

  const Graph& graph_;
  Factoring factoring_;
  Stages stages_;
  std::vector<View> views_;  // one for each node
};

}  // namespace pleat::detail
