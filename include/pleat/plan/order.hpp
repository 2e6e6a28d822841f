// Chooses the order of a stage's loops: above all, the axis along which its vectors run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/plan/products.hpp>
#include <pleat/plan/stage.hpp>
#include <pleat/scalar/simd.hpp>
#include <vector>

namespace pleat::detail {

/// A stage's loops as memory sees them: for each operand, and the result if stored, the step along each axis.
class LoopSteps {
 public:
  LoopSteps(const Stages& stages, const Stage& stage) : stage_(stage) {
    for (const Access& access : stage.operands) {
      const Stage& source = stages[access.source];
      Dims steps = memory_steps(access, source.stored() ? source.strides : dense_strides(source, source.extents));
      // A merged axis counts as its densest part.
      while (steps.size() > stage.extents.size()) {
        const int64_t outer = steps.erase(stage.axis);
        if (outer != 0 && std::abs(outer) < std::abs(steps[stage.axis])) steps[stage.axis] = outer;
      }
      steps_.push_back(steps);
    }
    if (stage.stored()) {
      steps_.push_back(stage.strides);
      steps_.back().resize(stage.extents.size(), 0);
    }
  }

  /// Rough cycles for one point of the stage, with vectors along `axis`.
  double cost_along(int axis) const {
    const auto run = static_cast<double>(run_from(axis));
    const bool reduced = axis >= stage_.rank;
    if (reduced && (run < lanes || stage_.kind == StageKind::fold)) return unusable;
    double cost = run >= lanes ? (1 + lanes / run) / lanes : 4 / run;
    for (const Dims& steps : steps_) {
      const int64_t step = std::abs(steps[axis]);
      if (step == 0 && run < 4 * lanes && !stage_.reduces()) cost += 1 / run;  // a vector of copies for each short row
      if (step > 1) cost += (step <= 4 ? 0.25 : 0.75) / uses_of_each(steps);
    }
    // The lanes of each result must be brought together at the end.
    if (reduced) cost += 2.0 * lanes / static_cast<double>(stage_.taps());
    if (!reduced && stage_.size() < lanes) cost *= lanes / static_cast<double>(std::max<int64_t>(stage_.size(), 1));
    return cost;
  }

  /// Larger for an axis whose loop belongs further out.
  int64_t distance(int axis) const {
    if (stage_.stored() && axis < stage_.rank) return std::abs(stage_.strides[axis]);
    int64_t widest = 0;
    for (const Dims& steps : steps_) widest = std::max(widest, std::abs(steps[axis]));
    // With its taps outermost, a window-sized stage is a stack of shifted copies of the plane.
    return widest + (axis < stage_.rank && is_tap(axis) ? max_elements : 0);
  }

  /// The result axis along which an operand moves least, but moves.
  int densest_result(int operand) const {
    const auto size = [&](int axis) { return step(operand, axis) == 0 ? max_elements : std::abs(step(operand, axis)); };
    int best = stage_.rank - 1;
    for (int axis = best - 1; axis >= 0; --axis) {
      if (size(axis) < size(best)) best = axis;
    }
    return best;
  }

  int64_t step(int operand, int axis) const { return steps_[operand][axis]; }

  bool is_adjacent(int axis) const {
    return std::all_of(steps_.begin(), steps_.end(), [&](const Dims& steps) { return steps[axis] == 1; });
  }

  bool has_adjacent_taps(int operand) const {
    for (int axis = stage_.rank; axis < stage_.extents.size(); ++axis) {
      if (stage_.extents[axis] > 1 && std::abs(steps_[operand][axis]) <= 8) return true;
    }
    return false;
  }

  bool has_dense_taps(int operand) const {
    const Dims taps = stage_.extents.from(stage_.rank);
    const Dims& steps = steps_[operand];
    const bool all_move = std::count(steps.begin() + stage_.rank, steps.end(), 0) == 0;
    return all_move && reach("", taps, steps.from(stage_.rank)).size() == product(taps);
  }

  /// Whether `outer` continues where `count` steps along `inner` end.
  bool continues(int inner, int64_t count, int outer) const {
    bool moves = false;
    for (const Dims& steps : steps_) {
      if (steps[outer] != steps[inner] * count && steps[outer] != 0) return false;
      moves = moves || steps[outer] != 0;
    }
    return moves && (inner < stage_.rank) == (outer < stage_.rank);
  }

  /// The points in one evenly spaced run that starts along `axis` and goes on through other axes.
  int64_t run_from(int axis) const {
    int64_t run = stage_.extents[axis];
    for (int round = 0; round < stage_.extents.size(); ++round) {
      for (int outer = 0; outer < stage_.extents.size(); ++outer) {
        if (outer != axis && continues(axis, run, outer)) run *= stage_.extents[outer];
      }
    }
    return std::max<int64_t>(run, 1);
  }

 private:
  static constexpr double unusable = 1e9;

  /// How often a reduction uses an element that has been packed for it.
  double uses_of_each(const Dims& steps) const {
    double uses = 1;
    for (int axis = 0; axis < steps.size() && stage_.reduces(); ++axis) {
      if (steps[axis] == 0) uses *= static_cast<double>(stage_.extents[axis]);
    }
    return std::clamp(uses, 1.0, 8.0);
  }

  /// Whether, in some operand, `axis` goes over the same elements as a longer axis.
  bool is_tap(int axis) const {
    const bool grows = stage_.kind == StageKind::pad || stage_.kind == StageKind::fold;
    const Dims& extents = grows ? stage_.operand_extents : stage_.extents;
    for (const Dims& steps : steps_) {
      for (int other = 0; other < stage_.rank; ++other) {
        const int64_t own = std::abs(steps[axis]);
        const int64_t theirs = std::abs(steps[other]);
        if (extents[other] > extents[axis] && theirs < own * extents[axis] && own < theirs * extents[other]) {
          return true;
        }
      }
    }
    return false;
  }

  const Stage& stage_;
  std::vector<Dims> steps_;
};

inline Dims choose_order(const Stages& stages, const Stage& stage) {
  Dims order;
  for (int axis = 0; axis < stage.extents.size(); ++axis) order.push_back(axis);
  if (order.size() < 2) return order;

  const LoopSteps steps(stages, stage);
  order.sort_by([&](int64_t axis) { return -steps.distance(static_cast<int>(axis)); });
  // A stage that only moves data keeps the order of its source, and leaves the choice to its consumer.
  if (stage.kind != StageKind::compute && stage.kind != StageKind::fold) return order;

  int best = order.size() - 1;
  for (int i = best - 1; i >= 0; --i) {
    if (steps.cost_along(static_cast<int>(order[i])) < steps.cost_along(static_cast<int>(order[best]))) best = i;
  }
  order.push_back(order.erase(best));
  return order;
}

/// In the best order.
inline double cycles_per_point(const Stages& stages, const Stage& stage) {
  if (stage.extents.empty()) return 1.0 / lanes;
  return LoopSteps(stages, stage).cost_along(static_cast<int>(choose_order(stages, stage).back()));
}

/// A matrix product's last axis has the vectors, unless the other side is much easier to pack.
inline void order_product(const Stages& stages, Stage& stage) {
  const LoopSteps steps(stages, stage);
  // The terms follow an operand that has them all side by side, such as a convolution's weights, which packs quickly.
  const int dense = steps.has_dense_taps(0) ? 0 : steps.has_dense_taps(1) ? 1 : -1;
  stage.order.sort_by([&](int64_t axis) {
    const auto own = static_cast<int>(axis);
    if (axis >= stage.rank) return std::pair(0, dense >= 0 ? -steps.step(dense, own) : -steps.distance(own));
    return std::pair(1, stage.stored() ? -std::abs(stage.strides[axis]) : axis);
  });
  const auto innermost = [&](ProductRole role) {
    int at = stage.order.size() - 1;
    while (at > 0 && product_role(stage, stage.order[at]) != role) --at;
    return static_cast<int>(stage.order[at]);
  };
  const ProductShape shape = product_shape(stage, stage.extents);
  const int row = innermost(ProductRole::row);
  const int64_t column_run = steps.run_from(innermost(ProductRole::column));
  const bool short_columns = column_run < lanes && steps.run_from(row) >= 2 * column_run &&
                             (shape.columns < lanes || steps.run_from(innermost(ProductRole::depth)) >= lanes);
  const bool long_rows = !stage.stored() && steps.distance(row) % max_elements == 1 && shape.rows > 4 * shape.columns;
  if (short_columns || long_rows) {
    const Stage before = stage;
    stage.order.sort_by([&](int64_t axis) { return product_role(before, axis) == ProductRole::row; });
  }
  stage.may_transpose = steps.has_adjacent_taps(1 - row_operand(stage));
  stage.has_adjacent_columns = steps.step(1 - row_operand(stage), innermost(ProductRole::column)) == 1;
}

/// Chooses how a stage's loops run.
inline void arrange(const Stages& stages, Stage& stage) {
  stage.order = choose_order(stages, stage);
  stage.multiplies = is_matrix_product(stage);
  if (stage.multiplies) order_product(stages, stage);
}

}  // namespace pleat::detail
