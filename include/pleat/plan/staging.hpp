// The planner's first step: turns each node of a graph into a view of a stage.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/plan/factoring.hpp>
#include <pleat/plan/folds.hpp>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/phases.hpp>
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
        return pad(views_[node.operands[0]], node.shape, node.before, node.mode, node.slot);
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
    return add_arranged(stages_, {.kind = StageKind::load,
                                  .type = type,
                                  .extents = {extent},
                                  .rank = 1,
                                  .order = {0},
                                  .buffer = buffer,
                                  .strides = {1}});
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
    if (stage.kind == StageKind::compute) return view_of(Computations(stages_, factoring_).add(stage), parts);
    const bool rewrites = stage.kind == StageKind::fold && factoring_ == Factoring::fully;
    return view_of(rewrites ? Folds(stages_).add(stage) : add_stage(stages_, stage), parts);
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

  View pad(View view, const Dims& shape, const Dims& before, PadMode mode, int slot) {
    const auto padded = [&](int axis) {
      return before[axis] != 0 || shape[axis] != product(extents_of(view.axes[axis]));
    };
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (padded(axis)) merge_parts(view, axis);
    }
    std::vector<Dims> parts = parts_of(view);
    Dims fine_before;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (padded(axis)) {
        single_part(view, axis);
        parts[axis] = {shape[axis]};
      }
      fine_before.resize(fine_before.size() + parts[axis].size(), before[axis]);
    }
    Stage stage = reading(StageKind::pad, view);
    stage.before = fine_before;
    stage.mode = mode;
    stage.slot = slot;
    return add_over(stage, parts);
  }

  /// Adds zeros to the end of an axis, or crops it.
  View resized(const View& view, int axis, int64_t extent, int slot_of_zero) {
    Dims shape;
    for (const Axis& each : view.axes) shape.push_back(product(extents_of(each)));
    if (std::exchange(shape[axis], extent) == extent) return view;
    return pad(view, shape, Dims(shape.size(), 0), PadMode::constant, slot_of_zero);
  }

  View fold(const Node& node) {
    View view = views_[node.operands[0]];
    merge_parts(view, node.shape.size());
    single_part(view, node.folding.axis);
    single_part(view, node.shape.size());
    if (const std::optional<View> result = fold_in_phases(view, node)) return *result;
    return add_fold(folding(view, node), view, node.folding.axis, {node.shape[node.folding.axis]});
  }

  /// See phases.hpp. A short step is only worth it where windows do not overlap, or come from a signal.
  std::optional<View> fold_in_phases(View view, const Node& node) {
    const auto [axis, step, dilation] = node.folding;
    const int last = node.shape.size();
    const int64_t taps = view.axes[last][0].extent;
    const bool is_short = step < 8;
    if (factoring_ == Factoring::for_gpu || step == 1 || dilation > 1 || step > taps || (is_short && taps % step != 0))
      return std::nullopt;

    view = resized(view, last, round_up(taps, step), node.slot);
    single_part(view, axis);
    const FineAxis tap = view.axes[last][0];
    const int64_t rounds = view.axes[axis][0].extent + tap.extent / step - 1;
    view.axes[axis].push_back({step, tap.step});
    view.axes[last] = {{tap.extent / step, scaled(tap.step, step)}};
    if (taps == step) {
      view.axes.pop_back();
      return resized(view_of(access_of(view), parts_of(view)), axis, node.shape[axis], node.slot);
    }
    Stage stage = folding(view, node);
    stage.foldings[0].step = 1;
    const bool aligned = step < 2 * lanes && Phases::align(stages_, stage);
    if (is_short && !aligned) return std::nullopt;
    return resized(add_fold(stage, view, axis, {rounds, step}), axis, node.shape[axis], node.slot);
  }

  Stage folding(const View& view, const Node& node) const {
    Stage stage = reading(StageKind::fold, view);
    stage.foldings = {{first_part(view, node.folding.axis), node.folding.step, node.folding.dilation}};
    stage.kernel = node.kernel;
    stage.slot = node.slot;
    return stage;
  }

  View add_fold(const Stage& stage, const View& view, int axis, const Dims& folded) {
    std::vector<Dims> parts = parts_of(view);
    parts.pop_back();
    parts[axis] = folded;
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
    if (node.kernel->moments != nullptr) {
      stage.moments = {.whole = product(taps), .around = product(taps)};
      // Only the identity of the sum comes from the graph. With one slot, equal stages of S and of Q are shared.
      stage.slot = *(slot_of_moments_ = slot_of_moments_.value_or(node.slot));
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
      View view = views_[operand];
      merge_parts(view, node.axis);
      operands.push_back(restrided(view, movement::expand("map", own, shape)));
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
  std::optional<int> slot_of_moments_;
  std::vector<View> views_;  // one for each node
};

}  // namespace pleat::detail
