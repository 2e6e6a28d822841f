// Bounds inference on a graph: which boxes of its values a node can make on their own, and what it then reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <pleat/ir/bounds.hpp>
#include <pleat/ir/graph.hpp>

namespace pleat::PLEAT_DETAIL {

/// The restriding that gives only `box` of another's results.
inline Restriding within(Restriding restriding, const Box& box) {
  for (int i = 0; i < box.size(); ++i) {
    Walk& own = restriding.walks[i];
    for (const int axis : {own.axis, own.twin}) {
      if (axis != Walk::none) restriding.origin[axis] += box[i].begin * own.step;
    }
    own.extent = box[i].size();
    if (own.extent == 1) own = walk(1, own.axis);
  }
  return restriding;
}

/// The box of its source that a restriding reads.
inline Box image(const Restriding& restriding) {
  Box box;
  for (const int64_t first : restriding.origin) box.push_back({first, first + 1});
  for (const Walk& own : restriding.walks) {
    const int64_t distance = (own.extent - 1) * own.step;
    for (const int axis : {own.axis, own.twin}) {
      if (axis != Walk::none) (distance < 0 ? box[axis].begin : box[axis].end) += distance;
    }
  }
  return box;
}

/// Widens a box of `shape` until it is also one of the same elements in the shape `source`, and returns that one. Of
/// axes that are merged or split together, only the outermost can have a part.
inline Box widen_across_reshape(Box& box, const Dims& shape, const Dims& source) {
  Box read = whole_box(source);
  for (int i = 0, j = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    while (source[j] == 1) ++j;
    const int own = i;
    const int theirs = j;
    int64_t count = shape[i];
    for (int64_t their_count = source[j++]; count != their_count;) {
      if (count > their_count) {
        their_count *= source[j++];
      } else {
        count *= shape[++i];
        box[i] = {0, shape[i]};
      }
    }
    const int64_t step = count / shape[own];
    const int64_t their_step = count / source[theirs];
    const int64_t unit = std::lcm(step, their_step);
    const Range flat{box[own].begin * step / unit * unit, round_up(box[own].end * step, unit)};
    box[own] = {flat.begin / step, flat.end / step};
    read[theirs] = {flat.begin / their_step, flat.end / their_step};
  }
  return read;
}

/// Whether a pad has no border in `range` of an axis.
inline bool is_inside_pad(const Graph& graph, const Node& pad, int axis, Range range) {
  return range.begin >= pad.before[axis] && range.end - pad.before[axis] <= graph.nodes[pad.operands[0]].shape[axis];
}

/// The least box around `box` that a smaller node of the same kind could make.
inline Box separable_box(const Graph& graph, const Node& node, Box box) {
  const auto take_all = [&](int axis) { box[axis] = {0, node.shape[axis]}; };
  switch (node.primitive) {
    case Primitive::reshape:
      widen_across_reshape(box, node.shape, graph.nodes[node.operands[0]].shape);
      break;
    case Primitive::pad:
      for (int axis = 0; axis < box.size(); ++axis) {
        if (!is_inside_pad(graph, node, axis, box[axis])) take_all(axis);
      }
      break;
    case Primitive::fold:
      take_all(node.folding.axis);
      break;
    case Primitive::join:
    case Primitive::scan:
    case Primitive::aggregate:
    case Primitive::select:
    case Primitive::sort:
      take_all(node.axis);
      break;
    case Primitive::iota:     // it begins at 0
    case Primitive::scatter:  // it may work in place
      return whole_box(node.shape);
    default:  // a gather too, as fewer indices give fewer results
      break;
  }
  return box;
}

/// What a node reads of an operand to make a separable `box`.
inline Box operand_box(const Graph& graph, const Node& node, int operand, Box box) {
  const Dims& source = graph.nodes[node.operands[operand]].shape;
  if (node.primitive == Primitive::restride) return image(within(node.restriding, box));
  if (node.primitive == Primitive::reshape) return widen_across_reshape(box, node.shape, source);
  Box read = whole_box(source);
  if (node.primitive == Primitive::pad) {
    for (int axis = 0; axis < box.size(); ++axis) {
      if (is_inside_pad(graph, node, axis, box[axis]))
        read[axis] = {box[axis].begin - node.before[axis], box[axis].end - node.before[axis]};
    }
    return read;
  }
  // Operands of a lower rank have the last axes. That of a fold has one more, for its taps. Where the box is whole,
  // as along an axis that is reduced, so is what it reads.
  const int skipped = std::max(box.size() - source.size(), 0);
  for (int axis = skipped; axis < box.size(); ++axis) {
    const bool is_picked_from = node.primitive == Primitive::gather && operand == 0 && axis == node.axis;
    if (box[axis].size() < node.shape[axis] && source[axis - skipped] > 1 && !is_picked_from)
      read[axis - skipped] = box[axis];
  }
  return read;
}

}  // namespace pleat::PLEAT_DETAIL
