// Recognises the products that have a band matrix in them, as attention over sliding windows does. Both operands move
// along the rows, and so neither is a matrix product as it stands.
//
//   a band of results:  y[i, a] = sum(c) q[i, c] * k[i + a, c]
//   a band of weights:  y[i, c] = sum(a) p[i, a] * v[i + a, c]
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/ir/bounds.hpp>
#include <pleat/ir/target.hpp>

namespace pleat::PLEAT_DETAIL {

struct Band {
  int windows;  // the operand that is read at `i + a`
  int rows;     // the axis `i`
  int columns;  // the axis of results along which the other operand does not move
  bool of_results;
};

/// The band of a sum of products, if it has one that is worth using with vectors along `columns`.
inline std::optional<Band> band_along(const Stage& stage, int columns, const Target& target) {
  if (!target.multiplies_bands || stage.kind != StageKind::compute || stage.kernel->gemm == nullptr) return {};
  if (!is_floating(stage.type)) return {};
  const int tap = stage.rank;
  if (stage.is_gemm() || stage.is_split() || stage.extents.size() != tap + 1 || columns >= tap) return {};
  const int windows = stage.operands[0].moves_along(columns) ? 0 : 1;
  const Access& sliding = stage.operands[windows];
  const Access& other = stage.operands[1 - windows];
  if (other.moves_along(columns) || !sliding.moves_along(columns) || !sliding.moves_along(tap)) return {};
  const int64_t least = target.gemm_extent * target.gemm_extent;
  for (int rows = 0; rows < stage.rank; ++rows) {
    if (!other.moves_along(rows) || std::min({stage.extents[rows], stage.extents[columns], stage.taps()}) < least)
      continue;
    if (sliding.steps[rows] == sliding.steps[columns]) return Band{windows, rows, columns, true};
    if (sliding.steps[rows] == sliding.steps[tap]) return Band{windows, rows, columns, false};
  }
  return {};
}

/// The band that a stage uses, with its loops as they are.
inline std::optional<Band> band_of(const Stage& stage, const Target& target) {
  return stage.reduces() ? band_along(stage, stage.inner_axis(), target) : std::nullopt;
}

/// The matrix product that holds a band of results: `z[i, j] = sum(c) q[i, c] * k[j, c]`, and `y[i, a] = z[i, i + a]`.
inline Stage around_band(Stage stage, const Band& band) {
  Access& windows = stage.operands[band.windows];
  windows.steps[band.rows] = windows.no_step();
  stage.extents[band.columns] += stage.extents[band.rows] - 1;
  stage.schedule.gemm = Gemm{.may_transpose = false, .adjacent_columns = 1};
  return stage;
}

/// The box of that product which holds a box of the band.
inline Box around_band(Box box, const Band& band) {
  box[band.columns].begin += box[band.rows].begin;
  box[band.columns].end += box[band.rows].end - 1;
  return box;
}

}  // namespace pleat::PLEAT_DETAIL
