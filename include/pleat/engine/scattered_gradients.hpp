// The adjoints that add a gradient to a few places of an array of zeros: that of a gather, and of a sparse view.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/kernels/kernels.hpp>
#include <pleat/cpu/kernels/scatter.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/engine/picking.hpp>
#include <pleat/ir/node_bounds.hpp>
#include <span>
#include <utility>

namespace pleat::PLEAT_DETAIL {

inline const Kernel& real_constant_kernel(DType type) {
  return type == DType::float64 ? map_kernel<Constant<double>> : map_kernel<Constant<float>>;
}

/// A node's elements, with the axes `merged` made the outer parts of `axis`. Those keep an extent of 1.
inline int merged_into_axis(Graph& graph, int id, const Dims& merged, int axis) {
  const Dims given = graph.nodes[id].shape;
  Dims shape = given;
  Dims order;
  for (int own = 0; own < given.size(); ++own) {
    if (own == axis) order.append(merged);
    if (std::ranges::count(merged, own) == 0) order.push_back(own);
  }
  for (const int64_t own : merged) shape[axis] *= std::exchange(shape[own], 1);
  return graph.reshape(graph.restride(id, movement::permute(given, order)), shape);
}

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE int Composing::added_at(Graph& graph, int updates, int index, int axis, DimsRef source) {
  Dims shape = graph.nodes[updates].shape;
  Dims broadcast;
  for (int own = 0; own < shape.size(); ++own) {
    if (own != axis && source[own] == 1 && shape[own] > 1) broadcast.push_back(own);
  }
  // Each copy of a broadcast source gets totals of its own, which threads can share, unless those would be mostly 0.
  if (!broadcast.empty() && 2 * shape[axis] < source[axis]) {
    updates = merged_into_axis(graph, updates, broadcast, axis);
    index = merged_into_axis(graph, index, broadcast, axis);
    shape = graph.nodes[updates].shape;
  }
  shape[axis] = source[axis];
  const DType type = graph.nodes[updates].type;
  const int zeros = graph.compute(real_constant_kernel(type), {.constants = {0}}, shape, shape);
  const Kernel& scatter = type == DType::float64 ? scatter_kernel<double, op::Add> : scatter_kernel<float, op::Add>;
  return graph.along(Primitive::scatter, axis, &scatter, {{zeros, index, updates}, {0, 0}}, shape);
}

PLEAT_ENGINE bool Composing::is_sparse(const Restriding& view) {
  const auto is_diagonal = [](const Walk& walk) { return walk.twin != Walk::none; };
  return std::ranges::any_of(view.walks, is_diagonal) || product(view.shape()) < product(extents_of(image(view))) / 64;
}

/// Each view that is padded with zeros is as much work as its source. But unlike a scatter, it is never stored, which
/// matters for the scores of all pairs and for overlapping windows.
PLEAT_ENGINE bool Composing::are_better_scattered(const Graph& graph, std::span<const int> views) {
  if (views.size() < 4) return false;
  const int64_t source = graph.nodes[views[0]].operands[0];
  int64_t left = product(graph.nodes[source].shape);
  if (left > product(before_moves(graph, source).shape)) return false;
  left = left <= 1 << 20 ? 0 : left / 16;
  return std::ranges::any_of(views, [&](int view) { return (left -= product(graph.nodes[view].shape)) < 0; });
}

PLEAT_ENGINE int Composing::added_through(Graph& graph, int updates, const Restriding& view, DimsRef source) {
  const Dims list{product(view.shape())};
  const Places arithmetic(graph, list[0]);
  const int places = arithmetic.in_source(arithmetic.counted(), view, source);
  return graph.reshape(added_at(graph, graph.reshape(updates, list), places, 0, Dims{product(source)}), source);
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
