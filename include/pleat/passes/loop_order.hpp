// Layout assignment: chooses the order of a stage's loops, and above all the axis along which its vectors run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <pleat/ir/bands.hpp>
#include <pleat/ir/gemm.hpp>
#include <pleat/ir/loop_steps.hpp>
#include <pleat/ir/target.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// How often a stage uses an element that has been packed for it, as far as that still helps. A map gains only from an
/// operand that is small enough to be packed once.
inline double uses_of_packed(const Stage& stage, const Dims& steps) {
  double uses = 1;
  for (int axis = 0; axis < steps.size(); ++axis) {
    if (steps[axis] == 0) uses *= static_cast<double>(stage.extents[axis]);
  }
  return stage.reduces() || uses >= 64 ? std::clamp(uses, 1.0, 8.0) : 1;
}

/// Whether an operand changes from tap to tap, as a filter's weights do.
inline bool varies_with_taps(const Stage& stage, const Dims& steps) {
  return std::any_of(steps.begin() + stage.rank, steps.end(), std::identity());
}

/// Rough cycles for one point of a stage, with vectors along `axis`.
inline double cycles_along(const Stage& stage, const LoopSteps& loops, int axis, const Target& target) {
  constexpr double unusable = 1e9;
  const auto width = static_cast<double>(target.vector_width);
  const auto run = static_cast<double>(loops.run_from(axis));
  const bool reduced = axis >= stage.rank;
  if (reduced && (run < width || stage.kind == StageKind::fold)) return unusable;
  double cycles = run >= width ? (1 + width / run) / width : 4 / run;
  for (const Dims& steps : loops.all()) {
    const int64_t step = std::abs(steps[axis]);
    // An operand that is constant along a short row takes a vector of copies for each row.
    if (step == 0 && run < 4 * width && !stage.reduces()) cycles += 1 / run;
    // Where the results do not fill even one vector, a weight is spread over it for each tap.
    if (step == 0 && !reduced && stage.size() < target.vector_width && varies_with_taps(stage, steps)) cycles += 0.75;
    if (step > 1) cycles += (step <= 4 ? 0.25 : 0.75) / uses_of_packed(stage, steps);
  }
  // The lanes of each result must be brought together at the end.
  if (reduced) return cycles + 2 * width / static_cast<double>(stage.taps());
  return cycles * std::max(1.0, width / static_cast<double>(std::max<int64_t>(stage.size(), 1)));
}

/// Weights that are the same all along the vectors are spread over one for each tap. The loops that change them go
/// outside those that do not, which then share that work.
inline void move_weights_out(const Stage& stage, const LoopSteps& loops, Dims& order) {
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    const Dims& steps = loops.of(i);
    if (steps[order.back()] != 0 || !varies_with_taps(stage, steps)) continue;
    order.sort_by([&](int64_t axis) { return axis >= stage.rank || steps[axis] == 0; });
  }
}

inline Dims best_order(const Stages& stages, const Stage& stage, const Target& target) {
  Dims order;
  for (int axis = 0; axis < stage.extents.size(); ++axis) order.push_back(axis);
  if (order.size() < 2) return order;

  const LoopSteps loops(stages, stage);
  order.sort_by([&](int64_t axis) { return -loops.distance(static_cast<int>(axis)); });
  // Where a gather copies long slices, the loops that only choose among those go outside them.
  if (stage.kind == StageKind::gather && target.packs_operands && !stage.stored() &&
      std::abs(loops.of(0)[stage.axis]) >= 64 * target.vector_width) {
    const auto distance = [&](int64_t axis) { return loops.distance(static_cast<int>(axis)); };
    order.sort_by([&](int64_t axis) { return -distance(loops.of(0)[axis] == 0 ? stage.axis : axis); });
  }
  // The few values that a line gives each have a plane of their own.
  if (stage.summarises_lines()) order.sort_by([&](int64_t axis) { return axis != stage.axis; });
  // A stage that only moves data keeps the order of its source, and leaves the choice to its consumer.
  if (stage.kind != StageKind::compute && stage.kind != StageKind::fold) return order;

  const auto cycles = [&](int at) { return cycles_along(stage, loops, static_cast<int>(order[at]), target); };
  int best = order.size() - 1;
  for (int i = best - 1; i >= 0; --i) {
    if (cycles(i) < cycles(best)) best = i;
  }
  order.push_back(order.erase(best));
  if (target.packs_operands && stage.is_reduction() && !stage.stored() && order.back() < stage.rank)
    move_weights_out(stage, loops, order);
  return order;
}

/// Whether an operand's taps are all side by side in memory, as a convolution's weights are.
inline bool has_dense_taps(const Stage& stage, const Dims& steps) {
  const DimsRef taps = stage.extents.from(stage.rank);
  const bool all_move = std::count(steps.begin() + stage.rank, steps.end(), 0) == 0;
  return all_move && reach("", taps, steps.from(stage.rank)).size() == product(taps);
}

/// Whether some of an operand's taps share a cache line.
inline bool has_near_taps(const Stage& stage, const Dims& steps) {
  for (int axis = stage.rank; axis < stage.extents.size(); ++axis) {
    if (stage.extents[axis] > 1 && std::abs(steps[axis]) <= 8) return true;
  }
  return false;
}

/// A matrix product's last axis has the vectors, unless the other side is much easier to pack.
inline void schedule_gemm(const Stages& stages, Stage& stage, const Target& target) {
  const LoopSteps loops(stages, stage);
  Dims& order = stage.schedule.order;
  // The terms follow an operand that has them all side by side, which then packs quickly.
  const int dense = has_dense_taps(stage, loops.of(0)) ? 0 : has_dense_taps(stage, loops.of(1)) ? 1 : -1;
  order.sort_by([&](int64_t axis) {
    if (axis < stage.rank) return std::pair(2, stage.stored() ? -std::abs(stage.schedule.strides[axis]) : axis);
    if (axis < stage.first_summed()) return std::pair(0, axis);
    return std::pair(1, dense >= 0 ? -loops.of(dense)[axis] : -loops.distance(static_cast<int>(axis)));
  });
  const auto innermost = [&](GemmRole role) {
    int at = order.size() - 1;
    while (at > 0 && gemm_role(stage, order[at]) != role) --at;
    return static_cast<int>(order[at]);
  };
  const GemmShape shape = gemm_shape(stage, stage.extents);
  const int64_t width = target.vector_width;
  const int row = innermost(GemmRole::row);
  const int64_t column_run = loops.run_from(innermost(GemmRole::column));
  const bool short_columns = column_run < width && loops.run_from(row) >= 2 * column_run &&
                             (shape.columns < width || loops.run_from(innermost(GemmRole::depth)) >= width);
  const bool long_rows = !stage.stored() && loops.widest_step(row) == 1 && shape.rows > 4 * shape.columns;
  if (short_columns || long_rows) {
    const Stage before = stage;  // NOLINT(performance-unnecessary-copy-initialization): `order` is a part of `stage`
    order.sort_by([&](int64_t axis) { return gemm_role(before, axis) == GemmRole::row; });
  }
  const Dims& right = loops.of(1 - row_operand(stage));
  const int column = innermost(GemmRole::column);
  stage.schedule.gemm = {has_near_taps(stage, right), right[column] == 1 ? loops.run_from(column) : 1};
}

/// Whether a product of a few rows and columns has many terms that vectors would have to collect, as that of a tall
/// matrix with its transpose has. It is then faster as a matrix product, although that leaves lanes empty.
inline bool has_many_strided_terms(const Stages& stages, const Stage& stage, const Target& target) {
  if (!target.packs_operands || !stage.sums_products()) return false;
  const int64_t least = target.gemm_extent;
  const auto [batch, rows, columns, depth] = gemm_shape(stage, stage.extents);
  return std::min(rows, columns) >= least && depth >= least * least * least && stage.reduces_along_vectors() &&
         LoopSteps(stages, stage).widest_step(stage.inner_axis()) > 2;
}

/// Chooses a stage's order of loops, and whether it runs as a matrix product, unless these are pinned.
inline void order_loops(const Stages& stages, Stage& stage, const Target& target) {
  if (stage.schedule.is_pinned) return;
  stage.schedule.order = best_order(stages, stage, target);
  stage.schedule.gemm.reset();
  if (suits_gemm(stage, target) || has_many_strided_terms(stages, stage, target)) schedule_gemm(stages, stage, target);
  for (int axis = 0; axis < stage.rank; ++axis) {
    // The vectors of a band of results run along its width.
    if (const auto band = band_along(stage, axis, target); band && band->of_results)
      stage.schedule.order.sort_by([&](int64_t own) { return own == axis ? 2 : own == band->rows ? 1 : 0; });
  }
}

}  // namespace pleat::PLEAT_DETAIL
