// A reducer over any axes, as a chain of aggregates that each work along one. The last axis goes first, so elements
// meet in row-major order, and windows of several axes share their rows.
//
// A long line is cut into parts, so that threads can share it and scratch stays small:
//
//   before:  y = aggregate(a < 1000000) x[a]
//   after:   t[p] = aggregate(a < 500) x[500 p + a];   y = aggregate(p < 2000) t[p]
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/engine/engine.hpp>

namespace pleat::PLEAT_DETAIL {

class Aggregates {
 public:
  Aggregates(Graph& graph, const Composing::Aggregation& how, const Dims& operands)
      : graph_(graph), how_(how), kernel_(how.kernel), operands_(operands) {}

  int reduce_to(DimsRef kept) {
    Dims axes;
    for (int axis = 0; axis < length(kept); ++axis) {
      if (kept[axis] != shape()[axis]) axes.push_back(axis);
    }
    if (axes.empty()) {
      for (int64_t& operand : operands_) operand = graph_.reshape(static_cast<int>(operand), Dims{1, product(kept)});
      axes = {0};
    }
    while (!axes.empty()) {
      const auto axis = static_cast<int>(axes.pop_back());
      while (part_length(axis) < shape()[axis]) resume(in_parts(axis, part_length(axis)), axis + 1, true);
      resume(aggregate(operands_, axis, axes.empty() ? how_.parts : all_parts()), axis, false);
    }
    return graph_.reshape(static_cast<int>(operands_[how_.part]), kept);
  }

 private:
  /// A sliding window keeps a state for each of its elements.
  static constexpr int64_t longest_line = 2048;
  static constexpr int64_t shortest_part = 128;
  static constexpr int64_t enough_lines = 1024;

  Dims shape() const { return graph_.nodes[operands_[0]].shape; }
  int64_t all_parts() const { return std::ssize(kernel_->reducer->state); }

  int64_t part_length(int axis) const {
    const int64_t length = shape()[axis];
    const int64_t lines = std::max<int64_t>(product(shape()) / length, 1);
    const int64_t for_threads = std::min(ceil_div(enough_lines, lines), length / shortest_part);
    return ceil_div(length, std::max({ceil_div(length, longest_line), for_threads, int64_t{1}}));
  }

  int aggregate(const Dims& operands, int axis, int64_t parts) const {
    Dims result = graph_.nodes[operands[0]].shape;
    result[axis] = parts;
    return graph_.along(Primitive::aggregate, axis, kernel_, {operands, {how_.reducer}}, result);
  }

  /// The states of the parts of each line. `axis` counts the parts, and the next one has the values of a state.
  int in_parts(int axis, int64_t length) const {
    const auto aggregate_parts = [&](int64_t start, int64_t count, int64_t each) {
      const Restriding narrow = movement::narrow(shape(), axis, start, count * each);
      Dims parts;
      for (const int64_t operand : operands_) {
        const int own = graph_.restride(static_cast<int>(operand), narrow);
        parts.push_back(graph_.restride(own, movement::split_axis(graph_.nodes[own].shape, axis, Dims{count, each})));
      }
      return aggregate(parts, axis + 1, all_parts());
    };
    const int64_t whole = shape()[axis] / length;
    const int64_t rest = shape()[axis] % length;
    const int most = aggregate_parts(0, whole, length);
    return rest == 0 ? most : graph_.join(Dims{most, aggregate_parts(whole * length, 1, rest)}, axis);
  }

  /// Goes on with the states that lie along `axis` of a node as the elements.
  void resume(int states, int axis, bool drops_axis) {
    const Dims all = graph_.nodes[states].shape;
    operands_ = {};
    for (int64_t part = 0; part < all[axis]; ++part) {
      operands_.push_back(graph_.restride(
          states, drops_axis ? movement::select(all, axis, part) : movement::narrow(all, axis, part, 1)));
    }
    kernel_ = kernel_->resumed;
  }

  Graph& graph_;
  const Composing::Aggregation& how_;
  const Kernel* kernel_;
  Dims operands_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only one file includes it
PLEAT_ENGINE int Composing::aggregate(Graph& graph, const Aggregation& how, const Dims& operands, DimsRef kept) {
  return Aggregates(graph, how, operands).reduce_to(kept);
}

}  // namespace pleat::PLEAT_DETAIL
