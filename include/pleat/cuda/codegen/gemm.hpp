// The launch of a matrix product. It reads lazy operands straight into shared memory, so windows are never stored,
// and it applies what follows to each result while that is in a register.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <pleat/cuda/codegen/gemm_routine.hpp>
#include <pleat/cuda/codegen/routine_builder.hpp>
#include <pleat/cuda/schedule/search.hpp>
#include <pleat/ir/gemm.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL::gpu {

/// The axes of a product, bundled by their roles. Its columns are the side along which its results are stored.
struct Sides {
  /// `strides` are those of its results. An axis that counts parts belongs to no bundle.
  Sides(const Stage& stage, const Dims& strides) {
    const auto moves = [&](int operand, int64_t axis) { return stage.operands[operand].moves_along(axis); };
    const Dims order = memory_order(strides);
    for (const int64_t axis : order) {
      if (stage.extents[axis] > 1 && moves(0, axis) != moves(1, axis)) left = moves(0, axis) ? 1 : 0;
    }
    const int64_t parts_axis = !stage.is_split() ? -1 : stage.rank - 1;
    batch =
        Bundle::of(stage, order, [&](int64_t axis) { return moves(0, axis) == moves(1, axis) && axis != parts_axis; });
    rows = Bundle::of(stage, order, [&](int64_t axis) { return moves(left, axis) && !moves(1 - left, axis); });
    columns = Bundle::of(stage, order, [&](int64_t axis) { return !moves(left, axis) && moves(1 - left, axis); });
    depth = Bundle::of(stage, stage.schedule.order, [&](int64_t axis) { return axis >= stage.rank; });
  }

  int left = 0;  // the operand that has the rows
  Bundle batch;
  Bundle rows;
  Bundle columns;
  Bundle depth;
};

/// The results of one block, and the core of gemm_routine.hpp that makes them.
struct GemmTile {
  /// The largest that fills the GPU and is mostly inside the product. `type` holds the operands exactly.
  static GemmTile of(DType type, const GemmShape& shape, const GpuTarget& target) {
    const auto side = [](int64_t extent) {
      return ceil_div(extent, 128) * 128 <= ceil_div(extent, 64) * 72 ? 128 : 64;
    };
    const int columns = side(shape.columns);
    const GemmTile large{type, columns == 128 && size_of(type) > 2 ? 64 : side(shape.rows), columns};
    const bool enough = large.blocks(shape) * large.threads() * ceil_div(shape.depth, 16 * target.serial_rounds) >=
                        target.full_threads / 2;
    const bool fits = size_of(type) <= 4 && std::min(shape.rows, shape.columns) > 32;
    return fits && enough ? large : GemmTile{Memory::widened(type), 32, 32};
  }

  bool on_tensor_cores() const { return size_of(type) == 2; }
  /// A thread has this many fours of rows, and of columns.
  int fours() const { return rows > 32 ? 2 : 1; }
  int depth() const { return on_tensor_cores() ? 32 : 16; }
  int threads() const { return rows * columns / (16 * fours() * fours()); }
  int64_t blocks(const GemmShape& shape) const {
    return shape.batch * ceil_div(shape.rows, rows) * ceil_div(shape.columns, columns);
  }

  int64_t panel_bytes(int64_t side, bool along_depth) const {
    const int padding = 16 / std::min(size_of(type), 4);
    return (side * depth() + padding * (on_tensor_cores() && along_depth ? side : depth())) * size_of(type);
  }

  std::string core() const {
    const std::string arguments = text(spelling_of(type), ", ", rows, ", ", columns);
    return on_tensor_cores() ? "TensorCore<" + arguments + '>' : text("PlainCore<", arguments, ", ", fours(), '>');
  }

  DType type;
  int rows;
  int columns;
};

/// Into how many parts the depth of a product must be cut to fill the GPU.
inline int64_t parts_of_gemm(const Stage& stage, const GpuTarget& target) {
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

class GemmLaunch {
 public:
  /// There is none if the roots turn out to want other elements of the product than their own.
  static std::optional<Launch> launch(Work& work, int id, const Roots& roots, const Dims& root_axes) {
    GemmLaunch product(work, work.stages[id], strides_along(root_axes, work.stages[roots[0]]));
    const Sides& sides = product.sides_;
    const GemmTile& tile = product.tile_;
    const bool left = product.operand("left", sides.left, sides.rows, tile.rows);
    const bool right = product.operand("right", 1 - sides.left, sides.columns, tile.columns);
    product.finish(id, roots, root_axes);
    if (!product.builder_.evaluator.usage[id].gemm_points.empty()) return std::nullopt;

    const GemmShape shape = product.shape();
    Launch& launch = product.builder_.launch;
    launch.block_threads = tile.threads();
    launch.shared_bytes = 2 * (tile.panel_bytes(tile.rows, left) + tile.panel_bytes(tile.columns, right));
    launch.summary = text("tiles ", Dims{tile.rows, tile.columns}, " of matrix products ",
                          Dims{shape.batch, shape.rows, shape.columns}, " over ", shape.depth);
    return product.builder_.call(text("multiply<", tile.core(), ", ", std::boolalpha, left, ", ", right, '>'),
                                 tile.blocks(shape) * product.parts_ * tile.threads(), "left", "right", "finish",
                                 ceil_div(shape.rows, tile.rows), ceil_div(shape.columns, tile.columns), product.parts_,
                                 shape.depth);
  }

 private:
  GemmLaunch(Work& work, const Stage& stage, const Dims& strides)
      : work_(work),
        stage_(stage),
        sides_(stage, strides),
        tile_(GemmTile::of(operand_type(), shape(), work.target)),
        parts_(!stage.is_split() ? 1 : stage.extents[stage.rank - 1]),
        builder_(work, gemm_routine) {}

  GemmShape shape() const {
    return {sides_.batch.size(), sides_.rows.size(), sides_.columns.size(), sides_.depth.size()};
  }

  /// The narrowest type that is known to hold both operands.
  DType operand_type() const {
    Memory code(work_, max_elements);
    Evaluator evaluator(work_, code);
    Point point;
    for (int axis = 0; axis < stage_.extents.size(); ++axis)
      point.push_back(code.variable(text(axis), stage_.extents[axis]));
    const auto holds = [&](DType type, int operand) {
      return code.is_rounded(evaluator.read(stage_.operands[operand], {point})[0], type);
    };
    for (const DType type : {DType::float16, DType::bfloat16}) {
      if (stage_.type == DType::float32 && holds(type, 0) && holds(type, 1)) return type;
    }
    return stage_.type;
  }

  static int64_t rounded_up(const Bundle& bundle, int64_t tile) { return ceil_div(bundle.size(), tile) * tile; }

  /// Four elements of an operand, from `side` and `depth` on. Past the end of the depth they are zero.
  Ids four_of(Memory& code, Evaluator& evaluator, int operand, const Bundle& bundle, Index batch, Index side,
              Index depth, bool along_depth) const {
    Index& moving = along_depth ? depth : side;
    moving = code.sum({}, moving, 4);
    Points points(4, Point(stage_.extents.size()));
    Ids wanted;
    for (Point& point : points) {
      sides_.batch.locate(code, batch, point);
      bundle.locate(code, side, point);
      sides_.depth.locate(code, depth, point);
      wanted.push_back(code.within(depth, sides_.depth.size()));
      ++moving.offset;
    }
    Ids values = evaluator.read(stage_.operands[operand], points);
    for (int i = 0; i < 4; ++i) values[i] = code.select(wanted[i], values[i], code.zero(stage_.type));
    return values;
  }

  /// What it costs a warp to read its fours one after another in one direction.
  double cost_of_reading(int operand, const Bundle& bundle, bool along_depth) const {
    Memory code(work_, max_elements);
    Evaluator evaluator(work_, code);
    const Index thread{code.add({Kind::group, Type::index}, {0, warp_size})};
    const auto [other, four] = code.divide(thread, (along_depth ? tile_.depth() : 64) / 4);
    const Ids values = four_of(code, evaluator, operand, bundle, {}, along_depth ? other : four,
                               along_depth ? four : other, along_depth);
    return Estimate::of(code, Listing(code, values), 1, warp_size).throughput;
  }

  /// Defines the function that reads an operand. Returns whether its fours run along the depth.
  bool operand(const char* name, int operand, const Bundle& bundle, int64_t tile) {
    const bool along_depth = cost_of_reading(operand, bundle, true) < cost_of_reading(operand, bundle, false);
    const Index batch = builder_.index("batch", sides_.batch.size());
    const Index side = builder_.index("side", rounded_up(bundle, tile) / (along_depth ? 1 : 4));
    const Index depth = builder_.index(
        "depth", std::max(rounded_up(sides_.depth, tile_.depth()), parts_ * tile_.depth()) / (along_depth ? 4 : 1));
    builder_.reader(name, "Index batch, Index side, Index depth", stage_.type,
                    four_of(builder_.code, builder_.evaluator, operand, bundle, batch, side, depth, along_depth));
    return along_depth;
  }

  /// Defines the function that takes four sums of a row to the roots.
  void finish(int id, const Roots& roots, const Dims& root_axes) {
    Memory& code = builder_.code;
    const Index row = builder_.index("row", rounded_up(sides_.rows, tile_.rows));
    const Index first = code.sum({}, builder_.index("four", rounded_up(sides_.columns, tile_.columns) / 4), 4);
    Places places;
    for (int i = 0; i < 4; ++i) {
      Point point(stage_.rank);
      sides_.batch.locate(code, builder_.index("batch", sides_.batch.size()), point);
      sides_.rows.locate(code, row, point);
      sides_.columns.locate(code, first + i, point);
      if (parts_ > 1) point.back() = builder_.index("part", parts_);
      builder_.evaluator.provide(id, point, code.name(register_type(stage_.type), text("sums.at[", i, ']')));
      Place& place = places.emplace_back(
          Place{Point(work_.stages[roots[0]].rank),
                code.both(code.within(row, sides_.rows.size()), code.within(first + i, sides_.columns.size()))});
      for (int axis = 0; axis < stage_.rank; ++axis) {
        if (root_axes[axis] >= 0) place.point[root_axes[axis]] = point[axis];
      }
    }
    builder_.writer(
        "finish", text("Index batch, Index part, Index row, Index four, Pack<", spelling_of(stage_.type), ", 4> sums"),
        store_roots(work_, code, builder_.evaluator, roots, places));
  }

  Work& work_;
  const Stage& stage_;
  Sides sides_;
  GemmTile tile_;
  int64_t parts_;
  RoutineBuilder builder_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
