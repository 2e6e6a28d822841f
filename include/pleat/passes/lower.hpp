// Lowering turns each node of a graph into a view of a stage, and rewrites nothing. Movement only changes a view, so
// the stages are the nodes that compute or pad, and a copy for each output and for each `materialize`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/view_builder.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Lowering {
 public:
  Lowering(const Graph& graph, const Target& target)
      : graph_(graph), builder_(graph, target), loads_(graph.buffers.size()) {
    for (const Node& node : graph.nodes) {
      if (node.primitive != Primitive::load) continue;
      Range& offsets = load_of(node).offsets;
      offsets = hull(offsets, reach("load", node.shape, node.strides));
    }
    const std::vector<bool> materialized = materialized_nodes();
    views_.reserve(graph.nodes.size());
    builder_.stages.reserve(graph.nodes.size() + graph.outputs.size());
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
      views_.push_back(view_for(graph.nodes[id]));
      if (materialized[id]) materialize(views_.back());
    }
    for (const Output& output : graph.outputs) store(output);
  }

  Stages take_stages() { return std::move(builder_.stages); }

 private:
  /// All the views of one buffer that have one type share a stage.
  struct Load {
    DType type;
    Range offsets{0, 0};
    std::optional<int> stage{};
  };

  Load& load_of(const Node& node) {
    std::vector<Load>& loads = loads_[node.slot];
    const auto same =
        std::find_if(loads.begin(), loads.end(), [&](const Load& load) { return load.type == node.type; });
    return same != loads.end() ? *same : loads.emplace_back(Load{node.type});
  }

  /// The nodes to be stored. They are those that have the values first, so that all their readers, a backward pass
  /// among them, read what is stored.
  std::vector<bool> materialized_nodes() const {
    std::vector<bool> wanted(graph_.nodes.size(), false);
    for (auto id = std::ssize(graph_.nodes) - 1; id >= 0; --id) {
      const Node& node = graph_.nodes[id];
      if (!node.materializes && !wanted[id]) continue;
      const bool passes_on = node.materializes || node.is_mark() || node.primitive == Primitive::reshape;
      if (passes_on) wanted[node.operands[0]] = true;
      wanted[id] = !passes_on && node.primitive != Primitive::load && product(node.shape) > 0;
    }
    return wanted;
  }

  /// A copy carries the request, because no rewrite looks into one or replaces it before `write_outputs_directly`.
  void materialize(View& view) {
    Stage stage = builder_.reading(StageKind::copy, view);
    stage.schedule.is_materialized = true;
    view = builder_.add_over(stage, parts_of(view));
  }

  View view_for(const Node& node) {
    if (product(node.shape) == 0) return nothing(node);
    switch (node.primitive) {
      case Primitive::load:
        return load(node);
      case Primitive::iota:
        return view_of(builder_.add({StageKind::iota, node.type, node.shape, 1}), {node.shape});
      case Primitive::restride:
        return builder_.restride(views_[node.operands[0]], node.restriding);
      case Primitive::reshape:
        return builder_.reshape(views_[node.operands[0]], node.shape);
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
      case Primitive::aggregate:
        return along_axis(StageKind::aggregate, node);
      case Primitive::select:
        return select(node);
      case Primitive::sort:
        return along_axis(StageKind::sort, node);
      default:
        return along_axis(StageKind::scatter, node);
    }
  }

  /// The stage that has a buffer's elements at `offsets` from its pointer.
  static Stage loading(DType type, int buffer, Range offsets) {
    Stage stage{StageKind::load, type, {offsets.size()}, 1};
    stage.schedule = {.order = {0}, .buffer = buffer, .offset = offsets.begin, .strides = {1}};
    return stage;
  }

  /// A view without elements. Nothing ever reads its source.
  View nothing(const Node& node) {
    View view{builder_.add(loading(node.type, 0, {0, 0})).source, {0}, {}};
    for (const int64_t extent : node.shape) view.axes.push_back(plain_axis(extent, {0}));
    return view;
  }

  View load(const Node& node) {
    auto& [type, offsets, stage] = load_of(node);
    if (!stage) stage = builder_.append(loading(type, node.slot, offsets));
    return view_of_memory(*stage, -offsets.begin, node.shape, node.strides);
  }

  View pad(const Node& node) {
    View view = views_[node.operands[0]];
    const Dims& shape = node.shape;
    const Dims& before = node.before;
    const auto padded = [&](int axis) {
      return before[axis] != 0 || shape[axis] != product(extents_of(view.axes[axis]));
    };
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (padded(axis)) builder_.merge_parts(view, axis);
    }
    std::vector<Dims> parts = parts_of(view);
    Dims fine_before;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (padded(axis)) {
        builder_.single_part(view, axis);
        parts[axis] = {shape[axis]};
      }
      fine_before.resize(fine_before.size() + parts[axis].size(), before[axis]);
    }
    Stage stage = builder_.reading(StageKind::pad, view);
    stage.before = fine_before;
    stage.mode = node.mode;
    stage.slot = node.slot;
    return builder_.add_over(stage, parts);
  }

  View fold(const Node& node) {
    const auto [axis, step, dilation] = node.folding;
    const int last = node.shape.size();
    View view = views_[node.operands[0]];
    builder_.merge_parts(view, last);
    builder_.single_part(view, axis);
    builder_.single_part(view, last);
    Stage stage = builder_.reading(StageKind::fold, view);
    stage.foldings = {{first_part(view, axis), step, dilation}};
    stage.kernel = node.kernel;
    stage.slot = node.slot;
    std::vector<Dims> parts = parts_of(view);
    parts.pop_back();
    parts[axis] = {node.shape[axis]};
    return builder_.add_over(stage, parts, Dims{stage.operand_extents.back()});
  }

  View compute(const Node& node) {
    const Dims& domain = node.domain;
    std::vector<View> operands;
    operands.reserve(node.operands.size());
    for (const int64_t operand : node.operands) {
      operands.push_back(restrided(views_[operand], movement::expand("map", graph_.nodes[operand].shape, domain)));
    }
    if (node.primitive == Primitive::map) builder_.keep_rows_whole(node, operands);
    std::vector<Dims> parts(domain.size());
    for (int axis = 0; axis < domain.size(); ++axis)
      parts[axis] = builder_.agree_on_parts(operands, axis, domain[axis]);

    const auto reduced = [&](int axis) { return node.shape[axis] != domain[axis]; };
    Stage stage{.kind = StageKind::compute,
                .type = node.type,
                .extents = {},
                .rank = 0,
                .kernel = node.kernel,
                .slot = node.slot};
    for (const View& view : operands) {
      Access& access = stage.operands.emplace_back(Access{view.source, view.origin, {}});
      access.steps.reserve(domain.size());
      for (const bool taps : {false, true}) {
        for (int axis = 0; axis < domain.size(); ++axis) {
          if (reduced(axis) != taps) continue;
          for (const FineAxis& fine : in_parts(view.axes[axis], parts[axis])) access.steps.push_back(fine.step);
        }
      }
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
    return builder_.add_over(std::move(stage), parts, taps);
  }

  View along_axis(StageKind kind, const Node& node) {
    std::vector<View> operands;
    Stage stage{.kind = kind, .type = node.type, .extents = {}, .rank = 0, .kernel = node.kernel, .slot = node.slot};
    for (const int64_t operand : node.operands) {
      const Dims& own = graph_.nodes[operand].shape;
      Dims shape = node.shape;
      shape[node.axis] = -1;
      View view = views_[operand];
      builder_.merge_parts(view, node.axis);
      operands.push_back(restrided(view, movement::expand("map", own, shape)));
      const int64_t start = kind == StageKind::join && !stage.spans.empty() ? stage.spans.back().end : 0;
      stage.spans.push_back({start, start + own[node.axis]});
    }
    std::vector<Dims> parts(node.shape.size());
    for (int axis = 0; axis < node.shape.size(); ++axis) {
      parts[axis] =
          axis == node.axis ? Dims{node.shape[axis]} : builder_.agree_on_parts(operands, axis, node.shape[axis]);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      View& view = operands[i];
      for (int axis = 0; axis < node.shape.size(); ++axis) {
        if (axis != node.axis) view.axes[axis] = in_parts(view.axes[axis], parts[axis]);
      }
      stage.axis = builder_.single_part(view, node.axis);
      add_scaled(view.origin, view.axes[node.axis][0].step, -stage.spans[i].begin);
      stage.operands.push_back(access_of(view));
    }
    return builder_.add_over(stage, parts);
  }

  /// The order of a line's elements does not matter, so its parts need not be merged, and windows are read in place.
  View select(const Node& node) {
    View view = views_[node.operands[0]];
    view.axes[node.axis] = coalesced(view.axes[node.axis]);
    if (view.axes[node.axis].empty()) builder_.single_part(view, node.axis);
    Stage stage = builder_.reading(StageKind::select, view);
    stage.kernel = node.kernel;
    stage.slot = node.slot;
    stage.axis = first_part(view, node.axis);
    stage.spans = {{0, graph_.nodes[node.operands[0]].shape[node.axis]}};
    std::vector<Dims> parts = parts_of(view);
    parts[node.axis] = {node.shape[node.axis]};
    return builder_.add_over(stage, parts);
  }

  void store(const Output& output) {
    if (product(graph_.nodes[output.node].shape) == 0) return;
    const View& view = views_[output.node];
    Stage stage = builder_.reading(StageKind::copy, view);
    stage.schedule.buffer = output.buffer;
    for (int axis = 0; axis < output.strides.size(); ++axis) {
      const Dims parts = extents_of(view.axes[axis]);
      stage.schedule.strides.append(scaled(row_major_strides(parts), output.strides[axis]));
    }
    builder_.add(stage);
  }

  const Graph& graph_;
  ViewBuilder builder_;
  std::vector<std::vector<Load>> loads_;  // for each buffer
  std::optional<int> slot_of_moments_;
  std::vector<View> views_;  // one for each node
};

inline Stages lower(const Graph& graph, const Target& target) { return Lowering(graph, target).take_stages(); }

}  // namespace pleat::PLEAT_DETAIL
