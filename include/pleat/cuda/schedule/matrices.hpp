// Recognises the products of stored matrices, which cuBLASLt can take over.
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/cuda/codegen/gemm.hpp>
#include <pleat/cuda/schedule/storing.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// The one step by which a bundle's axes move, if they are evenly spaced. It is 0 for no axes.
inline std::optional<int64_t> even_step(const Bundle& bundle, const Dims& steps) {
  for (int i = 1; i < bundle.axes.size(); ++i) {
    if (steps[bundle.axes[i - 1]] != steps[bundle.axes[i]] * bundle.extents[i]) return std::nullopt;
  }
  return bundle.axes.empty() ? 0 : steps[bundle.axes.back()];
}

/// Whether a stage only converts its one operand.
inline bool is_cast(const Stage& stage) {
  return stage.kind == StageKind::compute && stage.kernel->tokens.size() == 2 && stage.operands.size() == 1 &&
         stage.kernel->tokens[0].name == std::string_view("cast");
}

/// The matrices at `origin + steps * point` in a stored stage, whose sides are the bundles `down` and `across`.
inline std::optional<Matrices> matrices_in(const Work& work, const Stage& stage, int64_t origin, const Dims& steps,
                                           const Bundle& batch, const Bundle& down, const Bundle& across) {
  const auto next = even_step(batch, steps);
  const auto row = even_step(down, steps);
  const auto column = even_step(across, steps);
  if (!next || !row || !column || *next < 0) return std::nullopt;
  const bool transposed = *row != 1;
  const int64_t rows = (transposed ? across : down).size();
  const int64_t leading = transposed ? *row : *column;
  if ((transposed && *column != 1) || leading < rows ||
      std::max({leading, down.size(), across.size()}) > highest<int32_t>())
    return std::nullopt;
  const DType type = work.temporaries.type_of(stage);
  const int64_t size = size_of(type);
  return Matrices{type,
                  stage.schedule.buffer,
                  origin * size,
                  alignment_of(work.alignment(stage.schedule.buffer) | (origin | leading | *next) * size),
                  transposed,
                  rows,
                  (transposed ? down : across).size(),
                  leading,
                  *next};
}

/// What cuBLASLt would read for an operand of a product. It widens 16-bit floats itself.
inline Access before_widening(const Stages& stages, const Access& operand) {
  const Stage& source = stages[operand.source];
  return !source.stored() && is_cast(source) ? compose(operand, source.operands[0]) : operand;
}

/// The stages that would have to be stored for cuBLASLt to read the operands of the product `id`.
inline std::vector<int> lazy_operands(const Stages& stages, int id) {
  std::vector<int> lazy;
  for (const Access& operand : stages[id].operands) {
    if (const int source = before_widening(stages, operand).source; !stages[source].stored())
      insert_sorted(lazy, source);
  }
  return lazy;
}

/// Puts the axes of a lazy operand together that have the same role in the product `id`, so that it is a matrix once it
/// is stored. The heads of attention then lie beside their values. Its innermost result axis stays so.
inline void lay_out_as_matrix(Stages& stages, int id, int operand) {
  enum Role : uint8_t { batch, side, depth };
  const Stage& product = stages[id];
  Stage& source = stages[operand];
  if (source.rank == 0) return;
  const int index = before_widening(stages, product.operands[0]).source == operand ? 0 : 1;
  const Access read = before_widening(stages, product.operands[index]);
  Dims roles(source.extents.size(), batch);
  for (int axis = 0; axis < product.extents.size(); ++axis) {
    const Role role = axis >= product.rank ? depth : product.operands[1 - index].moves_along(axis) ? batch : side;
    for (int own = 0; own < source.rank; ++own) {
      if (read.steps[axis][own] != 0) roles[own] = role;
    }
  }
  const int64_t inner = roles[memory_order(dense_strides(source, source.extents)).back()];
  source.schedule.order.sort_by([&](int64_t axis) { return std::pair(roles[axis] == inner, roles[axis]); });
}

/// The product as a call of cuBLASLt that writes to `result`, whose strides along the product's axes are `strides`.
inline std::optional<BlasCall> blas_call(const Work& work, const Stage& product, const Stage& result,
                                         const Dims& strides) {
  const Sides sides(product, strides);
  const auto operand = [&](int index, const Bundle& down, const Bundle& across) -> std::optional<Matrices> {
    const Access access = before_widening(work.stages, product.operands[index]);
    const Stage& source = work.stages[access.source];
    if (!source.stored() || !is_floating(source.type) || Memory::widened(source.type) != product.type)
      return std::nullopt;
    return matrices_in(work, source, source.schedule.offset + dot(access.origin, source.schedule.strides),
                       memory_steps(access, source.schedule.strides), sides.batch, down, across);
  };
  // cuBLASLt's matrices are column-major, so it is given the transposed product.
  const auto a = operand(1 - sides.left, sides.columns, sides.depth);
  const auto b = operand(sides.left, sides.depth, sides.rows);
  const auto c = matrices_in(work, result, 0, strides, sides.batch, sides.columns, sides.rows);
  constexpr int64_t most_batches = 65'535;  // its kernels count them along a short axis of their grid
  if (!a || !b || !c || c->transposed || a->type != b->type || (c->type != a->type && c->type != product.type) ||
      product.is_split() || sides.batch.size() > most_batches) {
    return std::nullopt;
  }
  return BlasCall{{*a, *b, *c}, sides.batch.size()};
}

/// Whether a product is one that cuBLASLt can make, and deep enough to gain from that.
inline bool is_deep_product(const Stage& product, const GpuTarget& target) {
  return !product.takes_softmax && product.taps() >= 8 * target.tiled_gemm_extent;
}

/// Whether cuBLASLt could make the deep product `id` once that and its operands are stored, and would gain more than
/// that costs. It stores them in a copy of the work.
inline bool repays_storing(Work trial, int id) {
  Stage& product = trial.stages[id];
  double gain = trial.target.blas_gain * static_cast<double>(product.size()) * static_cast<double>(product.taps());
  for (const int operand : lazy_operands(trial.stages, id)) {
    if (!has_room(trial, operand)) return false;
    // Fusion stores the reductions that a product reads in any case.
    if (!trial.stages[operand].reduces()) gain -= cost_of_storing(trial.target, narrowest_bytes(trial, operand));
    store(trial, operand);
  }
  if (!product.stored()) trial.temporaries.store(product, product.type);
  return gain >= 0 && blas_call(trial, product, product, product.schedule.strides).has_value();
}

inline bool suits_blas(const Work& work, int id) {
  return is_deep_product(work.stages[id], work.target) && repays_storing(work, id);
}

/// The next operand of the product `id` that should be stored for cuBLASLt, with its axes in the right order. Only
/// fusion can count on that order, as another reader may have the operand stored first.
inline std::optional<int> operand_for_blas(Work& work, int id) {
  const std::vector<int> lazy = lazy_operands(work.stages, id);
  if (lazy.empty() || !is_deep_product(work.stages[id], work.target)) return std::nullopt;
  Work trial = work;
  for (const int operand : lazy) lay_out_as_matrix(trial.stages, id, operand);
  if (!repays_storing(std::move(trial), id)) return std::nullopt;
  lay_out_as_matrix(work.stages, id, lazy.back());
  return lazy.back();
}

/// Lets the products that are too thin for shared memory run as other reductions do, but for those that suit cuBLASLt
/// and are worth a launch of their own.
inline void demote_thin_products(Work& work) {
  for (int id = 0; id < std::ssize(work.stages); ++id) {
    Stage& stage = work.stages[id];
    if (!stage.is_gemm() || is_tiled_gemm(stage, work.target)) continue;
    const double terms = static_cast<double>(stage.size()) * static_cast<double>(stage.taps());
    if (terms <= work.target.launch_cost || !suits_blas(work, id)) stage.schedule.gemm.reset();
  }
}

}  // namespace pleat::PLEAT_DETAIL::gpu
