// The launch of a matrix product. It reads lazy operands straight into shared memory, so windows are never stored,
// and it applies what follows to each result while that is in a register.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <pleat/cuda/codegen/gemm_routine.hpp>
#include <pleat/cuda/codegen/operand.hpp>
#include <pleat/cuda/codegen/panel_routine.hpp>
#include <pleat/cuda/schedule/search.hpp>
#include <pleat/ir/gemm.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// The axes of a product, bundled by their roles. Its columns are the side along which its results are stored, but
/// the scores of a softmax always have the rows.
struct Sides {
  /// `strides` are those of its results. An axis that counts parts belongs to no bundle.
  Sides(const Stage& stage, const Dims& strides) {
    const auto moves = [&](int operand, int64_t axis) { return stage.operands[operand].moves_along(axis); };
    const Dims order = memory_order(strides);
    for (const int64_t axis : order) {
      if (stage.extents[axis] > 1 && moves(0, axis) != moves(1, axis)) left = moves(0, axis) ? 1 : 0;
    }
    if (stage.takes_softmax) left = 0;
    const int64_t parts_axis = !stage.is_split() ? -1 : stage.rank - 1;
    batch =
        Bundle::of(stage, order, [&](int64_t axis) { return moves(0, axis) == moves(1, axis) && axis != parts_axis; });
    rows = Bundle::of(stage, order, [&](int64_t axis) { return moves(left, axis) && !moves(1 - left, axis); });
    columns = Bundle::of(stage, order, [&](int64_t axis) { return !moves(left, axis) && moves(1 - left, axis); });
    depth = Bundle::of(stage, stage.schedule.order, [&](int64_t axis) { return axis >= stage.rank; });
  }

  GemmShape shape() const { return {batch.size(), rows.size(), columns.size(), depth.size()}; }

  int left = 0;  // the operand that has the rows
  Bundle batch;
  Bundle rows;
  Bundle columns;
  Bundle depth;
};

/// Whether tiles of 128 stick out of an extent hardly more than tiles of 64 do.
inline bool fills_large_tiles(int64_t extent) { return ceil_div(extent, 128) * 128 <= ceil_div(extent, 64) * 72; }

/// The results of one block, and the core of gemm_routine.hpp that makes them.
struct GemmTile {
  /// The largest that fills the GPU and is mostly inside the product. `type` holds the operands exactly.
  static GemmTile of(DType type, const GemmShape& shape, const GpuTarget& target) {
    const auto side = [](int64_t extent) { return fills_large_tiles(extent) ? 128 : 64; };
    GemmTile large{type, side(shape.rows), side(shape.columns)};
    if (large.columns == 128 && size_of(type) > 2) large.rows = 64;
    if (shape.rows <= 32) large.rows = 32;
    const bool enough = large.blocks(shape) * large.threads() * ceil_div(shape.depth, 16 * target.serial_rounds) >=
                        target.full_threads / 2;
    const bool fits = size_of(type) <= 4 && (shape.columns > 32 || (is_for_tensor_cores(type) && shape.rows > 32));
    return fits && enough ? large : GemmTile{Memory::widened(type), 32, 32};
  }

  bool on_tensor_cores() const { return is_for_tensor_cores(type); }
  /// A thread has this many fours of rows, and of columns.
  int fours() const { return columns > 32 ? 2 : 1; }
  int depth() const { return on_tensor_cores() ? 32 : 16; }
  int threads() const { return rows * columns / (16 * fours() * fours()); }
  int64_t blocks(const GemmShape& shape) const {
    return shape.batch * ceil_div(shape.rows, rows) * ceil_div(shape.columns, columns);
  }

  std::string core() const {
    const std::string arguments = text(spelling_of(type), ", ", rows, ", ", columns);
    return on_tensor_cores() ? "TensorCore<" + arguments + '>' : text("PlainCore<", arguments, ", ", fours(), '>');
  }

  DType type;
  int rows;
  int columns;
};

/// Into how many parts the depth of a product must be cut to fill the GPU. A softmax needs all of it.
inline int64_t parts_of_gemm(const Stage& stage, const GpuTarget& target) {
  if (stage.takes_softmax) return 1;
  const GemmShape shape = gemm_shape(stage, stage.extents);
  const GemmTile tile = GemmTile::of(stage.type, shape, target);
  const int64_t parts = std::min(2 * target.full_threads / (tile.blocks(shape) * tile.threads()),
                                 shape.depth / (4 * target.serial_rounds));
  return parts < 4 ? 1 : static_cast<int64_t>(std::bit_floor<uint64_t>(parts));
}

/// For each axis of a product, the root's axis that it is, or -1 if it has one index. There are none unless each of
/// the root's elements takes just its own element of the product. `points` come from `probe`.
inline std::optional<Dims> root_axes_of(const Stage& product, const Stage& root, const Points& points) {
  if (points.size() != 1 || product.size() != root.size()) return std::nullopt;
  Dims axes;
  for (int axis = 0; axis < product.rank; ++axis) {
    // The probe's first values are the root's coordinates.
    const auto [base, offset] = points[0][axis];
    const bool own = base != none && base < root.rank && root.extents[base] == product.extents[axis] &&
                     std::count(axes.begin(), axes.end(), base) == 0;
    if (offset != 0 || !(own || product.extents[axis] == 1)) return std::nullopt;
    axes.push_back(own ? base : -1);
  }
  return axes;
}

inline Dims strides_along(const Dims& root_axes, const Stage& root) {
  Dims strides;
  for (const int64_t axis : root_axes) strides.push_back(axis < 0 ? 0 : root.schedule.strides[axis]);
  return strides;
}

/// Defines the function that takes `count` sums of a row of the product `id` to the roots. It is called for whole
/// tiles. Returns false if the roots turn out to want other elements of the product than their own.
inline bool define_finish(RoutineBuilder& builder, const Work& work, int id, const Roots& roots, const Dims& root_axes,
                          const Sides& sides, const Dims& tile, int count) {
  const Stage& stage = work.stages[id];
  Memory& code = builder.code;
  const Index row = builder.index("row", round_up(sides.rows.size(), tile[0]));
  const Index first = code.sum({}, builder.index("run", round_up(sides.columns.size(), tile[1]) / count), count);
  Places places;
  for (int i = 0; i < count; ++i) {
    Point point(stage.rank);
    sides.batch.locate(code, builder.index("batch", sides.batch.size()), point);
    sides.rows.locate(code, row, point);
    sides.columns.locate(code, first + i, point);
    if (stage.is_split()) point.back() = builder.index("part", stage.extents[stage.rank - 1]);
    builder.evaluator.provide(id, point, code.name(register_type(stage.type), text("sums.at[", i, ']')));
    Place& place = places.emplace_back(
        Place{Point(work.stages[roots[0]].rank),
              code.both(code.within(row, sides.rows.size()), code.within(first + i, sides.columns.size()))});
    for (int axis = 0; axis < stage.rank; ++axis) {
      if (root_axes[axis] >= 0) place.point[root_axes[axis]] = point[axis];
    }
  }
  builder.writer(
      "finish",
      text("Index batch, Index part, Index row, Index run, Pack<", spelling_of(stage.type), ", ", count, "> sums"),
      store_roots(work, code, builder.evaluator, roots, places));
  return builder.evaluator.usage[id].gemm_points.empty();
}

/// The narrowest type that is known to hold all the operands of a product.
inline DType operand_type(Work& work, const Stage& product, const std::vector<Operand>& operands) {
  for (const DType type : {DType::float16, DType::bfloat16}) {
    const auto fits = [&](const Operand& operand) { return operand.is_rounded(work, type); };
    if (product.type == DType::float32 && std::all_of(operands.begin(), operands.end(), fits)) return type;
  }
  return product.type;
}

/// Lets both operands go through the terms in the order of the one's memory or of the other's, if that is faster. The
/// two differ where images have their channels last, and weights do not.
inline void order_terms(Work& work, const Stage& product, const GemmTile& tile, Operand& left, Operand& right) {
  const auto cost_in_order = [&](const Bundle& depth) {
    const auto cost_of = [&](Operand operand, int side) {
      operand.depth = depth;
      return side * operand.cost_of_reading(work, operand.oriented(work, {tile.type, side, tile.depth()})).throughput;
    };
    return cost_of(left, tile.rows) + cost_of(right, tile.columns);
  };
  for (const Operand* leader : {&left, &right}) {
    const Bundle depth = Bundle::of(product, memory_order(memory_steps(work.stages, leader->access)),
                                    [&](int64_t axis) { return axis >= product.rank; });
    if (depth.axes != left.depth.axes && cost_in_order(depth) * work.target.least_gain < cost_in_order(left.depth))
      left.depth = right.depth = depth;
  }
}

/// There is none if the roots turn out to want other elements of the product `id` than their own.
inline std::optional<Launch> gemm_launch(Work& work, int id, const Roots& roots, const Dims& root_axes) {
  const Stage& stage = work.stages[id];
  const Sides sides(stage, strides_along(root_axes, work.stages[roots[0]]));
  const GemmShape shape = sides.shape();
  const int64_t parts = !stage.is_split() ? 1 : stage.extents[stage.rank - 1];
  Operand left{stage.operands[sides.left], sides.batch, sides.rows, sides.depth};
  Operand right{stage.operands[1 - sides.left], sides.batch, sides.columns, sides.depth};
  const GemmTile tile = GemmTile::of(operand_type(work, stage, {left, right}), shape, work.target);
  order_terms(work, stage, tile, left, right);
  const Panel left_panel = left.oriented(work, {tile.type, tile.rows, tile.depth()});
  const Panel right_panel = right.oriented(work, {tile.type, tile.columns, tile.depth()});

  RoutineBuilder builder(work, panel_routine, gemm_routine);
  left.define(builder, "left", "row", left_panel, parts);
  right.define(builder, "right", "column", right_panel, parts);
  if (!define_finish(builder, work, id, roots, root_axes, sides, {tile.rows, tile.columns}, 4)) return std::nullopt;

  Launch& launch = builder.launch;
  launch.block_threads = tile.threads();
  launch.shared_bytes = 2 * (left_panel.bytes() + right_panel.bytes());
  launch.summary = text("tiles ", Dims{tile.rows, tile.columns}, " of matrix products ",
                        Dims{shape.batch, shape.rows, shape.columns}, " over ", shape.depth);
  return builder.call(
      text("multiply<", tile.core(), ", ", std::boolalpha, left_panel.along_depth, ", ", right_panel.along_depth, '>'),
      tile.blocks(shape) * parts * tile.threads(), "left", "right", "finish", ceil_div(shape.rows, tile.rows),
      ceil_div(shape.columns, tile.columns), parts, shape.depth);
}

}  // namespace pleat::PLEAT_DETAIL::gpu
