// What a box of a scan, an aggregate or a select costs, in rough cycles.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <pleat/cpu/kernels/select.hpp>
#include <pleat/ir/windows.hpp>

namespace pleat::PLEAT_DETAIL {

/// How a stage's kernel shares work among windows, if they are long enough for that to pay.
inline std::optional<Sliding> rolling_lines(const Stage& stage) {
  const std::optional<Sliding> sliding = sliding_lines(stage);
  if (!sliding || stage.kernel->takes_planes) return std::nullopt;
  const int64_t taps = stage.spans[0].size();
  return (stage.kind == StageKind::select ? is_long_to_roll(taps, stage.type) : taps > 6) ? sliding : std::nullopt;
}

inline double cycles_for_lines(const Stage& stage, DimsRef extents) {
  const int64_t width = stage.kernel->width;
  const auto taps = static_cast<double>(stage.spans[0].size());
  const int64_t lines = product(extents) / extents[stage.axis];
  const std::optional<Sliding> rolling = rolling_lines(stage);
  const int64_t series = rolling ? lines / ceil_div(extents[rolling->axis], rolling->dilation) : lines;
  const auto vectors = static_cast<double>(ceil_div(series, width));

  // Each series begins with a whole window. After that, a window takes a few steps however long it is.
  if (rolling && stage.kind == StageKind::select)
    return 6 * std::log2(taps) * (static_cast<double>(lines) + static_cast<double>(series) * taps);
  if (rolling)
    return stage.kernel->cost * (3 * static_cast<double>(lines) / static_cast<double>(width) + vectors * taps);

  const bool filters_bytes = stage.type == DType::uint8 && stage.operand_extents.size() > stage.rank;
  if (stage.kind == StageKind::select && stage.spans[0].size() > (filters_bytes ? longest_by_bits : longest_network))
    return stage.kernel->cost * taps * static_cast<double>(lines);

  // A vector that its lines do not fill is packed in several slow steps.
  const int64_t inner = stage.schedule.order[stage.rank - (stage.inner_axis() == stage.axis && stage.rank > 1 ? 2 : 1)];
  const double packing = extents[inner] < std::min(width, stage.extents[inner]) && inner != stage.axis ? 8 : 1;
  const double steps = stage.kind == StageKind::select ? 1 + std::pow(std::log2(taps), 2) / 16 : 1;
  const double together = stage.kind == StageKind::select ? network_vectors : 1;
  return stage.kernel->cost * packing * steps * taps * together * std::ceil(vectors / together);
}

}  // namespace pleat::PLEAT_DETAIL
