// Lowering turns each node of a graph into a view of a stage, and rewrites nothing. Movement only changes a view, so
// the stages are the nodes that compute or pad, and a copy for each output and for each `materialize`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/view.hpp>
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
    Stage stage = reading(StageKind::copy, view);
    stage.schedule.is_materialized = true;
    view = add_over(stage, parts_of(view));
  }

  View view_for(const Node& node) {
    if (product(node.shape) == 0) return nothing(node);
    switch (node.primitive) {
      case Primitive::load:
        return load(node);
      case Primitive::iota:
        return view_of(builder_.add({StageKind::iota, node.type, node.shape, 1}), {node.shape});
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
    Stage stage{kind, builder_.stages[view.source].type, extents, extents.size(), {access_of(view)}};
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
    return view_of(builder_.add(std::move(stage)), parts);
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

  View pad(const Node& node) {
    View view = views_[node.operands[0]];
    const Dims& shape = node.shape;
    const Dims& before = node.before;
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
    stage.mode = node.mode;
    stage.slot = node.slot;
    return add_over(stage, parts);
  }

  View fold(const Node& node) {
    const auto [axis, step, dilation] = node.folding;
    const int last = node.shape.size();
    View view = views_[node.operands[0]];
    merge_parts(view, last);
    single_part(view, axis);
    single_part(view, last);
    Stage stage = reading(StageKind::fold, view);
    stage.foldings = {{first_part(view, axis), step, dilation}};
    stage.kernel = node.kernel;
    stage.slot = node.slot;
    std::vector<Dims> parts = parts_of(view);
    parts.pop_back();
    parts[axis] = {node.shape[axis]};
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

  /// An operand that interleaves a few planes, as a pool's gradient does, is merged where another has whole rows.
  /// Otherwise those rows would be taken apart, and so would all that later meets the map's results.
  void keep_rows_whole(const Node& map, std::vector<View>& operands) {
    const int64_t few = builder_.target.interleaved_planes;
    for (int axis = 0; axis < map.shape.size(); ++axis) {
      bool has_rows = false;
      Dims interleaved;
      for (int i = 0; i < std::ssize(operands); ++i) {
        if (graph_.nodes[map.operands[i]].shape != map.shape) continue;
        const View& view = operands[i];
        const Axis parts = coalesced(view.axes[axis]);
        if (parts.size() == 1) has_rows |= memory_steps(builder_.stages, {view.source, {}, {parts[0].step}})[0] == 1;
        if (parts.size() == 2 && parts[0].extent > few && parts[1].extent <= few) interleaved.push_back(i);
      }
      if (!has_rows) continue;
      for (const int64_t i : interleaved) {
        for (int own = map.shape.size() - 1; own >= 0; --own) merge_parts(operands[i], own);
      }
    }
  }

  View compute(const Node& node) {
    const Dims& domain = node.domain;
    std::vector<View> operands;
    operands.reserve(node.operands.size());
    for (const int64_t operand : node.operands) {
      operands.push_back(restrided(views_[operand], movement::expand("map", graph_.nodes[operand].shape, domain)));
    }
    if (node.primitive == Primitive::map) keep_rows_whole(node, operands);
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
    return add_over(std::move(stage), parts, taps);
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

  /// The order of a line's elements does not matter, so its parts need not be merged, and windows are read in place.
  View select(const Node& node) {
    View view = views_[node.operands[0]];
    view.axes[node.axis] = coalesced(view.axes[node.axis]);
    if (view.axes[node.axis].empty()) single_part(view, node.axis);
    Stage stage = reading(StageKind::select, view);
    stage.kernel = node.kernel;
    stage.slot = node.slot;
    stage.axis = first_part(view, node.axis);
    stage.spans = {{0, graph_.nodes[node.operands[0]].shape[node.axis]}};
    std::vector<Dims> parts = parts_of(view);
    parts[node.axis] = {node.shape[node.axis]};
    return add_over(stage, parts);
  }

  void store(const Output& output) {
    if (product(graph_.nodes[output.node].shape) == 0) return;
    const View& view = views_[output.node];
    Stage stage = reading(StageKind::copy, view);
    stage.schedule.buffer = output.buffer;
    for (int axis = 0; axis < output.strides.size(); ++axis) {
      const Dims parts = extents_of(view.axes[axis]);
      stage.schedule.strides.append(scaled(row_major_strides(parts), output.strides[axis]));
    }
    builder_.add(stage);
  }

  const Graph& graph_;
  Builder builder_;
  std::vector<std::vector<Load>> loads_;  // for each buffer
  std::optional<int> slot_of_moments_;
  std::vector<View> views_;  // one for each node
};

inline Stages lower(const Graph& graph, const Target& target) { return Lowering(graph, target).take_stages(); }

}  // namespace pleat::PLEAT_DETAIL
