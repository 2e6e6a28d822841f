// The planner's unit of work. A stage is a function over a box of integer points that reads other stages through
// affine maps. All movement has been composed into those maps, and no stage stands for it.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/core/border.hpp>
#include <pleat/core/dims.hpp>
#include <pleat/core/element.hpp>
#include <pleat/core/layout.hpp>
#include <pleat/core/restriding.hpp>
#include <pleat/plan/kernel.hpp>
#include <pleat/scalar/moments.hpp>
#include <vector>

namespace pleat::detail {

/// An affine map into a stage: the point `p` reads `source` at `origin + sum(p[axis] * steps[axis])`.
struct Access {
  int source;
  Dims origin;
  std::vector<Dims> steps;
  bool operator==(const Access&) const = default;
};

inline bool is_zero(const Dims& step) { return std::count(step.begin(), step.end(), 0) == step.size(); }

/// Reads through `outer` and then through `inner`. Axes of `inner` that `outer` does not reach follow unchanged.
inline Access compose(const Access& outer, const Access& inner) {
  const auto through = [&](const Dims& point) {
    Dims result(inner.origin.size(), 0);
    for (int axis = 0; axis < point.size(); ++axis) add_scaled(result, inner.steps[axis], point[axis]);
    return result;
  };
  Access result{inner.source, inner.origin, {}};
  add_scaled(result.origin, through(outer.origin), 1);
  for (const Dims& step : outer.steps) result.steps.push_back(through(step));
  for (size_t axis = outer.origin.size(); axis < inner.steps.size(); ++axis) result.steps.push_back(inner.steps[axis]);
  return result;
}

inline std::vector<Access> compose(const Access& outer, std::vector<Access> inner) {
  for (Access& access : inner) access = compose(outer, access);
  return inner;
}

inline Access identity_access(int source, int rank) {
  Access access{source, Dims(rank, 0), std::vector<Dims>(rank, Dims(rank, 0))};
  for (int axis = 0; axis < rank; ++axis) access.steps[axis][axis] = 1;
  return access;
}

enum class StageKind : uint8_t {
  load,     // a tensor's memory. Its one axis is the offset.
  iota,     // its one axis's index
  compute,  // a kernel: a map, or a reduction of one
  copy,     // its operand
  pad,      // its operand, shifted by `before` and continued by `mode`
  regroup,  // its operand, with a run of axes merged into `axis`
  fold,     // the sum of its operand's windows, each where it came from. The reduced axes are the taps.
  // As the primitives of these names, along `axis`.
  join,
  gather,
  scan,
  sort,
  scatter,
};

struct Stage {
  static constexpr int in_scratch = -1;

  StageKind kind;
  DType type;
  Dims extents;  // the axes of the result, then those that are reduced
  int rank;      // the axes of the result
  std::vector<Access> operands{};
  const Kernel* kernel = nullptr;
  int slot = 0;  // the first of its constants

  // A pad, regroup or fold first takes its point to one of `operand_extents`, and reads its operand there.
  Dims operand_extents{};
  Dims before{};
  PadMode mode = PadMode::constant;
  int axis = 0;
  std::vector<Folding> foldings{};  // one for each reduced axis
  /// For a stage that works along `axis`: the range of it that each operand covers.
  std::vector<Range> spans{};
  /// Whether it is a sum of products that runs as a matrix product.
  bool multiplies = false;
  /// Whether the product's operands could change places, because the one with the columns is dense along a reduced
  /// axis.
  bool may_transpose = false;
  /// Whether that operand can be packed by copying its rows.
  bool has_adjacent_columns = false;
  MomentCounts moments{};

  /// If not empty, the reduced axes are cut into parts of these extents, and the result's last axis counts the parts.
  Dims part{};

  Dims order{};  // the axes, outermost first. Vectors run along the last, and scratch is laid out in this order.
  int buffer = in_scratch;
  Dims strides{};  // in `buffer`

  bool operator==(const Stage&) const = default;

  bool stored() const { return buffer != in_scratch; }
  /// Whether it makes all the results along `axis` at once.
  bool makes_whole_lines() const { return kind >= StageKind::scan; }
  /// For a fold: whether its kernel is the map that makes the windows, and not a plain sum.
  bool computes_windows() const { return !kernel->reduces(); }
  bool sums_moments() const { return moments.whole > 0; }
  bool reduces() const { return extents.size() > rank; }
  bool reduces_along_vectors() const { return reduces() && order.back() >= rank; }
  int64_t size() const { return product(extents.first(rank)); }
  int64_t bytes() const { return size() * size_of(type); }
  /// The elements that make up one result.
  DimsRef tap_extents() const { return part.empty() ? extents.from(rank) : DimsRef(part); }
  int64_t taps() const { return product(tap_extents()); }
};

/// The planner makes sums of moments of its own, for which the graph has no constants.
inline auto constants_of_moments(const Stage& stage) {
  const bool wide = stage.kernel->inputs[0] == DType::float64;
  return wide ? stage.moments.constants<double>() : stage.moments.constants<float>();
}

/// Each stage comes after those that it reads.
using Stages = std::vector<Stage>;

/// Strides that pack a box of `extents` in the stage's order.
inline Dims dense_strides(const Stage& stage, DimsRef extents) {
  Dims strides(stage.rank, 0);
  int64_t stride = 1;
  for (int i = stage.order.size() - 1; i >= 0; --i) {
    if (stage.order[i] >= stage.rank) continue;
    strides[stage.order[i]] = stride;
    stride *= extents[stage.order[i]];
  }
  return strides;
}

/// How far each of an access's axes moves in a source that has `strides`.
inline Dims memory_steps(const Access& access, DimsRef strides) {
  Dims result;
  for (const Dims& step : access.steps) result.push_back(dot(step, strides));
  return result;
}

}  // namespace pleat::detail
