// The sum of pieces, each of which is zero outside its own box. Pieces that do not overlap are joined, so the work is
// that of the pieces, and not that of the whole for each of them.
//
//   padded and added:  y = pad(a) + pad(b) + pad(c)
//   overlaid:          y = join(a, b, c)
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/engine/engine.hpp>
#include <pleat/ir/graph.hpp>
#include <span>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Overlay {
 public:
  Overlay(Graph& graph, DimsRef shape, const Kernel& add) : graph_(graph), shape_(shape), add_(add) {}

  /// The sum of pieces that cover the same ranges of the axes before `axis`. It has the whole extent of the others.
  int sum_from(int axis, std::span<Piece> pieces) const {
    int total = none;
    if (axis == shape_.size()) {
      for (const Piece& piece : pieces) total = plus(total, piece.node);
      return total;
    }
    if (pieces.size() == 1) return padded_from(axis, pieces[0]);
    for (const Layer& layer : layers_along(axis, pieces)) total = plus(total, joined(axis, layer));
    return total;
  }

 private:
  static constexpr int none = -1;

  /// A node that lies from `begin` to `end` along one axis.
  struct Strip {
    int node;
    int64_t begin;
    int64_t end;
  };
  /// Strips in order, which do not overlap.
  using Layer = std::vector<Strip>;

  int plus(int total, int term) const {
    const Dims shape = graph_.nodes[term].shape;
    return total == none ? term : graph_.compute(add_, {{total, term}}, shape, shape);
  }

  int padded_from(int axis, const Piece& piece) const {
    Dims shape = graph_.nodes[piece.node].shape.first(axis);
    shape.append(shape_.from(axis));
    Dims before(axis, 0);
    before.append(piece.origin.from(axis));
    return graph_.pad(piece.node, shape, before, PadMode::constant, 0);
  }

  /// The pieces that cover one range of `axis` become a strip, which goes into the first layer that has room.
  std::vector<Layer> layers_along(int axis, std::span<Piece> pieces) const {
    const auto range_of = [&](const Piece& piece) {
      return std::pair(piece.origin[axis], piece.origin[axis] + graph_.nodes[piece.node].shape[axis]);
    };
    std::sort(pieces.begin(), pieces.end(), [&](const Piece& a, const Piece& b) {
      return std::pair(range_of(a), a.node) < std::pair(range_of(b), b.node);
    });
    std::vector<Layer> layers;
    for (auto first = pieces.begin(); first != pieces.end();) {
      const auto range = range_of(*first);
      const auto last = std::find_if(first, pieces.end(), [&](const Piece& next) { return range_of(next) != range; });
      const Strip strip{sum_from(axis + 1, {std::exchange(first, last), last}), range.first, range.second};
      const auto roomy = std::find_if(layers.begin(), layers.end(),
                                      [&](const Layer& layer) { return layer.back().end <= strip.begin; });
      (roomy != layers.end() ? *roomy : layers.emplace_back()).push_back(strip);
    }
    return layers;
  }

  /// Each strip is padded to reach back to the one before, and the last also to the end of the axis.
  int joined(int axis, const Layer& layer) const {
    std::vector<int64_t> parts;
    int64_t start = 0;
    for (const Strip& strip : layer) {
      Dims shape = graph_.nodes[strip.node].shape;
      shape[axis] = (&strip == &layer.back() ? shape_[axis] : strip.end) - start;
      Dims before(shape.size(), 0);
      before[axis] = strip.begin - std::exchange(start, strip.end);
      parts.push_back(graph_.pad(strip.node, shape, before, PadMode::constant, 0));
    }
    return graph_.join(parts, axis);
  }

  Graph& graph_;
  Dims shape_;
  const Kernel& add_;
};

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE int Composing::overlay(Graph& graph, std::span<Piece> pieces, DimsRef shape) {
  const Kernel& add = *Engine::sum_kernel(graph.nodes[pieces[0].node].type).combine;
  // Pieces that overlap are added in layers, which need to be no larger than the box around them all.
  Dims origin = shape;
  Dims hull(origin.size(), 0);
  for (int axis = 0; axis < origin.size(); ++axis) {
    for (const Piece& piece : pieces) origin[axis] = std::min(origin[axis], piece.origin[axis]);
    for (const Piece& piece : pieces)
      hull[axis] = std::max(hull[axis], piece.origin[axis] + graph.nodes[piece.node].shape[axis] - origin[axis]);
  }
  if (pieces.size() == 1 || 2 * product(hull) >= product(shape)) return Overlay(graph, shape, add).sum_from(0, pieces);
  for (Piece& piece : pieces) {
    for (int axis = 0; axis < origin.size(); ++axis) piece.origin[axis] -= origin[axis];
  }
  return graph.pad(Overlay(graph, hull, add).sum_from(0, pieces), shape, origin, PadMode::constant, 0);
}

PLEAT_ENGINE int Composing::overlay_along(Graph& graph, std::span<Piece> pieces, DimsRef shape, int axis) {
  const int64_t extent = shape[axis];
  const auto extent_of = [&](const Piece& piece) { return graph.nodes[piece.node].shape[axis]; };
  const auto whole = std::ranges::find(pieces, extent, extent_of);
  if (whole == pieces.end() || pieces.size() == 1) return overlay(graph, pieces, shape);
  std::iter_swap(pieces.begin(), whole);
  const std::span<const Piece> ends = pieces.subspan(1);
  Range middle{0, extent};
  for (const Piece& piece : ends) {
    const int64_t begin = piece.origin[axis];
    if (2 * begin < extent) middle.begin = std::max(middle.begin, begin + extent_of(piece));
    if (2 * begin >= extent) middle.end = std::min(middle.end, begin);
  }
  if (2 * middle.size() < extent) return overlay(graph, pieces, shape);

  Dims parts;
  for (const Range part : {Range{0, middle.begin}, middle, Range{middle.end, extent}}) {
    if (part.size() == 0) continue;
    const Restriding narrow = movement::narrow(shape, axis, part.begin, part.size());
    std::vector<Piece> own{{graph.restride(pieces[0].node, narrow), Dims(shape.size(), 0)}};
    for (Piece piece : ends) {
      piece.origin[axis] -= part.begin;
      if (piece.origin[axis] >= 0 && piece.origin[axis] < part.size()) own.push_back(piece);
    }
    parts.push_back(overlay(graph, own, narrow.shape()));
  }
  return graph.join(parts, axis);
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
