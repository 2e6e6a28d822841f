// Affine maps from the points of one stage to those of another. All movement of data is composed into them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/dims.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The point `p` reads the stage `source` at `origin + sum(p[axis] * steps[axis])`.
struct Access {
  int source;
  Dims origin;
  std::vector<Dims> steps;

  bool operator==(const Access&) const = default;
  bool moves_along(int64_t axis) const {
    return std::any_of(steps[axis].begin(), steps[axis].end(), [](int64_t step) { return step != 0; });
  }
  Dims no_step() const { return scaled(origin, 0); }
};

/// How far an access moves in its source when its point moves by `distance`.
inline Dims displacement(const Access& access, DimsRef distance) {
  Dims result = access.no_step();
  for (int axis = 0; axis < length(distance); ++axis) add_scaled(result, access.steps[axis], distance[axis]);
  return result;
}

/// Reads through `outer` and then through `inner`. Axes of `inner` that `outer` does not reach follow unchanged.
inline Access compose(const Access& outer, const Access& inner) {
  Access result{inner.source, displacement(inner, outer.origin), {}};
  add_scaled(result.origin, inner.origin, 1);
  result.steps.reserve(outer.steps.size() + inner.steps.size() - outer.origin.size());
  for (const Dims& step : outer.steps) result.steps.push_back(displacement(inner, step));
  for (size_t axis = outer.origin.size(); axis < inner.steps.size(); ++axis) result.steps.push_back(inner.steps[axis]);
  return result;
}

inline std::vector<Access> compose(const Access& outer, std::vector<Access> inner) {
  for (Access& access : inner) access = compose(outer, access);
  return inner;
}

inline Dims unit_step(int rank, int axis) {
  Dims step(rank, 0);
  step[axis] = 1;
  return step;
}

inline Access identity_access(int source, int rank) {
  Access access{source, Dims(rank, 0), {}};
  access.steps.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) access.steps.push_back(unit_step(rank, axis));
  return access;
}

/// If an access over `extents` only permutes the axes of a source of `shape`, and broadcasts along others: for each of
/// the source's axes, the one that moves along it.
inline std::optional<Dims> permuted_axes(const Access& access, DimsRef extents, DimsRef shape) {
  if (access.origin != access.no_step()) return std::nullopt;
  Dims axes;
  for (int own = 0; own < length(shape); ++own) {
    const auto axis = std::find(access.steps.begin(), access.steps.end(), unit_step(length(shape), own));
    if (axis == access.steps.end() || extents[axis - access.steps.begin()] != shape[own]) return std::nullopt;
    axes.push_back(axis - access.steps.begin());
  }
  const auto still = std::count(access.steps.begin(), access.steps.end(), access.no_step());
  return still + axes.size() == length(extents) ? std::optional(axes) : std::nullopt;
}

/// How far each of an access's axes moves in a source that has `strides`.
inline Dims memory_steps(const Access& access, DimsRef strides) {
  Dims result;
  for (const Dims& step : access.steps) result.push_back(dot(step, strides));
  return result;
}

}  // namespace pleat::PLEAT_DETAIL
