// Bounds on the integers of a graph, from their types, its constants and the elements of its small tensors.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <pleat/ir/graph.hpp>
#include <pleat/scalar/interval.hpp>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL {

inline bool is_sum(const Kernel& reduction) { return std::string_view(reduction.tokens[0].name) == "sum"; }

inline double integer_at(const void* address, DType type) {
  const int spare = range_of(type).low < 0 ? 64 - 8 * size_of(type) : 0;  // the bits that the sign fills
  uint64_t bits = 0;
  std::memcpy(&bits, address, size_of(type));
  return static_cast<double>(static_cast<int64_t>(bits << spare) >> spare);
}

inline bool can_be_narrowed(const Node& node) {
  const bool computes = node.primitive == Primitive::map || node.primitive == Primitive::reduce;
  return computes && !node.kernel->narrowed.empty() && product(node.domain) > 0;
}

/// The graph's tensors must be in the CPU's memory.
class Ranges {
 public:
  void analyse(const Graph& graph) {
    graph_ = &graph;
    values_.clear();
    exact_.assign(graph.nodes.size(), Interval{0});
    for (int id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = graph.nodes[id];
      values_.push_back(converted(product(node.shape) == 0 ? Interval{0} : find(node, exact_[id]), node.type));
    }
  }

  /// It is unknown for reals.
  Interval of(int64_t id) const { return values_[id]; }
  /// For a map or a reduction that can be narrowed: bounds on the integers of which it needs more than the low bits, as
  /// a comparison does.
  Interval exact_in(int id) const { return exact_[id]; }

 private:
  using Inputs = std::array<Interval, max_inputs>;
  static constexpr int64_t most_read = 256;

  static bool needs_only_low_bits(std::string_view name) {
    constexpr std::array names{"cast",       "add",         "sub",         "mul",
                               "neg",        "square",      "where",       "bitwise_and",
                               "bitwise_or", "bitwise_xor", "bitwise_not", "bitwise_left_shift"};
    return std::find(names.begin(), names.end(), name) != names.end();
  }

  static bool is_small_tensor(const Node& node) {
    return node.primitive == Primitive::load && !is_floating(node.type) && product(node.shape) <= most_read;
  }

  void for_each_element(const Node& load, const auto& use) const {
    for (int64_t i = 0; i < product(load.shape); ++i) {
      int64_t offset = 0;
      for (int64_t axis = 0, rest = i; axis < load.shape.size(); rest /= load.shape[axis++])
        offset += rest % load.shape[axis] * load.strides[axis];
      use(converted({integer_at(graph_->buffers[load.slot] + offset * size_of(load.type), load.type)}, load.type));
    }
  }

  Interval find(const Node& node, Interval& exact) const {
    if (can_be_narrowed(node)) return of_formula(node, exact);
    if (is_floating(node.type)) return {};
    if (node.only_moves() || node.primitive == Primitive::gather) return of(node.operands[0]);
    if (node.primitive == Primitive::iota) return {0, static_cast<double>(node.shape[0] - 1)};
    if (node.primitive == Primitive::pad)
      return hull(of(node.operands[0]), {integer_at(&graph_->constants[node.slot], node.type)});
    if (!is_small_tensor(node)) return {};
    Interval all{integer_at(graph_->buffers[node.slot], node.type)};
    for_each_element(node, [&](Interval element) { all = hull(all, element); });
    return all;
  }

  Interval of_formula(const Node& node, Interval& exact) const {
    Inputs inputs;
    for (int i = 0; i < node.operands.size(); ++i) inputs[i] = of(node.operands[i]);
    const Interval value = follow(node, inputs, exact);
    if (is_floating(node.type)) return {};
    if (!node.kernel->reduces()) return value;
    if (is_sum(*node.kernel)) return of_sum(node, inputs, value);
    exact = hull(exact, value);
    return value;
  }

  Interval follow(const Node& node, const Inputs& inputs, Interval& exact) const {
    const bool reduces = node.kernel->reduces();
    const Word* constants = graph_->constants.data() + node.slot + (reduces ? reduction_constants : 0);
    const auto need = [&](Interval value) { exact = hull(exact, value); };
    const auto convert = [&](Interval value, DType from, DType to) {
      if (is_floating(from)) value = {};
      if (is_floating(from) ? to == DType::int64 : kind_of(to) != 1) need(value);
      return converted(value, to);
    };
    const auto apply = [&](const Token& own, const std::array<Interval, 3>& operands) {
      const std::string_view name = own.name;
      if (is_floating(own.type)) return range_of(own.result);
      for (int i = 0; i < own.arity && !needs_only_low_bits(name); ++i) need(operands[i]);
      if (own.divides && operands[1].low <= 0) need({});
      if (name.ends_with("shift")) need(operands[1].low >= 0 ? Interval{std::exp2(operands[1].high)} : Interval{});
      return converted(bounds_of(name, own.type, operands), own.result);
    };
    return TermWalk{&node.kernel->tokens[reduces ? 1 : 0], inputs.data(), constants}.next(convert, apply);
  }

  /// A large filter is worth following once for each weight, since most of those are smaller than the largest.
  Interval of_sum(const Node& node, Inputs inputs, Interval term) const {
    const auto times = [](Interval x, int64_t count) {
      return at_corners(x, {static_cast<double>(count)}, std::multiplies());
    };
    const int64_t taps = product(node.domain) / product(node.shape);
    for (int i = 0; i < node.operands.size() && product(node.shape) >= 64 * most_read; ++i) {
      const Node& weights = graph_->nodes[node.operands[i]];
      if (!is_small_tensor(weights) || !is_same_for_each_result(weights, node)) continue;
      Interval total{0};
      Interval unused;
      for_each_element(weights, [&](Interval weight) {
        inputs[i] = weight;
        total = at_corners(total, follow(node, inputs, unused), std::plus());
      });
      // Beyond this, sums of `double`s round.
      return times(term, taps).magnitude() < 0x1p53 ? times(total, taps / product(weights.shape)) : Interval{};
    }
    return times(term, taps);
  }

  static bool is_same_for_each_result(const Node& operand, const Node& reduction) {
    const int lacking = reduction.shape.size() - operand.shape.size();
    for (int axis = 0; axis < operand.shape.size(); ++axis) {
      if (operand.shape[axis] != 1 && reduction.shape[lacking + axis] != 1) return false;
    }
    return true;
  }

  const Graph* graph_ = nullptr;
  std::vector<Interval> values_;
  std::vector<Interval> exact_;
};

}  // namespace pleat::PLEAT_DETAIL
