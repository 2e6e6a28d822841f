// Bounds inference: which box of each stage is needed for a box of another.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/border.hpp>
#include <pleat/core/layout.hpp>
#include <pleat/ir/stage.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

using Box = SmallVector<Range>;

inline Box whole_box(DimsRef extents) {
  Box box;
  for (const int64_t extent : extents) box.push_back({0, extent});
  return box;
}

inline Dims extents_of(const Box& box) {
  Dims extents;
  for (const Range& range : box) extents.push_back(range.size());
  return extents;
}

inline bool is_empty(const Box& box) {
  return std::any_of(box.begin(), box.end(), [](const Range& range) { return range.size() <= 0; });
}

inline bool contains(const Box& outer, const Box& inner) {
  return std::equal(outer.begin(), outer.end(), inner.begin(),
                    [](Range a, Range b) { return a.begin <= b.begin && b.end <= a.end; });
}

inline Range hull(Range a, Range b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

inline Box hull(Box a, const Box& b) {
  for (int axis = 0; axis < a.size(); ++axis) a[axis] = hull(a[axis], b[axis]);
  return a;
}

inline Range overlap(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

/// How many tiles of the extents `tile` cover `box`.
inline int64_t count_tiles(std::span<const Range> box, DimsRef tile) {
  int64_t count = 1;
  for (int axis = 0; axis < length(tile); ++axis) count *= ceil_div(box[axis].size(), tile[axis]);
  return count;
}

/// Tile number `index` of `box`. Tiles are counted along the axes from `first` on, the last of `order` fastest.
inline Box nth_tile(Box box, int first, DimsRef tile, const Dims& order, int64_t index) {
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t at = order[i] - first;
    if (at < 0 || at >= length(tile)) continue;
    Range& range = box[order[i]];
    if (range.size() <= tile[at]) continue;
    const int64_t count = ceil_div(range.size(), tile[at]);
    range.begin += index % count * tile[at];
    range.end = std::min(range.end, range.begin + tile[at]);
    index /= count;
  }
  return box;
}

/// A box of results, with the ranges that are reduced for it. Several parts of a split reduction get all the taps.
inline Box with_taps(const Stage& stage, Box box) {
  for (const int64_t extent : stage.extents.from(stage.rank)) box.push_back({0, extent});
  if (stage.split != Split::blocked || box[stage.rank - 1].size() > 1) return box;
  return nth_tile(box, stage.rank, stage.block, stage.schedule.order, box[stage.rank - 1].begin);
}

/// How far apart the parts of a blocked split are whose blocks are neighbours along a reduced axis.
inline int64_t part_stride(const Stage& stage, int axis) {
  int64_t stride = 1;
  for (int i = stage.schedule.order.size() - 1; stage.schedule.order[i] != axis; --i) {
    const int64_t inner = stage.schedule.order[i];
    if (inner >= stage.rank) stride *= ceil_div(stage.extents[inner], stage.block[inner - stage.rank]);
  }
  return stride;
}

/// The source's indices that a range of a padded axis reads.
inline Range unpadded(const Stage& stage, int axis, Range range) {
  Range read{stage.operand_extents[axis], 0};
  while (range.size() > 0 && read.size() < stage.operand_extents[axis]) {
    const BorderRun run =
        border_run(stage.mode, stage.operand_extents[axis], range.begin - stage.before[axis], range.size());
    const int64_t last = run.start + (run.count - 1) * run.step;
    if (run.start >= 0) read = hull(read, {std::min(run.start, last), std::max(run.start, last) + 1});
    range.begin += run.count;
  }
  return read;
}

/// The windows that would land in `range` with one of `taps`, if there were windows without end.
inline Range windows_anywhere_over(Folding folding, Range range, Range taps) {
  return {ceil_div(range.begin - (taps.end - 1) * folding.dilation, folding.step),
          floor_div(range.end - 1 - taps.begin * folding.dilation, folding.step) + 1};
}

/// The windows of a fold that land in `box`, with its taps.
inline Box windows_over(const Stage& stage, Box box) {
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    Range& range = box[folding.axis];
    range = overlap(windows_anywhere_over(folding, range, box[tap++]), {0, stage.operand_extents[folding.axis]});
  }
  return box;
}

/// The extents of the operand's axes that a regroup or a select merges.
inline DimsRef merged_extents(const Stage& stage) {
  return stage.operand_extents.from(stage.axis).first(stage.operand_extents.size() - stage.rank + 1);
}

/// The points at which a stage reads one of its operands, for a box that includes the reduced axes.
inline Box operand_box(const Stage& stage, int operand, Box box) {
  if (stage.kind == StageKind::join) {
    box[stage.axis] = overlap(box[stage.axis], stage.spans[operand]);
  } else if (stage.kind == StageKind::select) {
    box.erase(stage.axis);
    for (int axis = stage.axis; const int64_t extent : merged_extents(stage)) box.insert(axis++, {0, extent});
  } else if (stage.scatters_in_chunks() && operand > 0) {
    box[stage.axis] = box[stage.rank];
  } else if (stage.makes_whole_lines() || (stage.kind == StageKind::gather && operand == 0)) {
    box[stage.axis] = stage.spans[operand];
  } else if (stage.is_weighted_gather()) {
    box.append(whole_box(stage.gathered_taps));
  } else if (stage.gives_statistics) {
    box[stage.rank - 1] = {0, stage.extents[stage.rank - 1] - softmax_statistics};
  } else if (stage.kind == StageKind::pad) {
    for (int axis = 0; axis < box.size(); ++axis) box[axis] = unpadded(stage, axis, box[axis]);
  } else if (stage.kind == StageKind::fold) {
    return windows_over(stage, box);
  } else if (stage.kind == StageKind::regroup) {
    const Range flat = box.erase(stage.axis);
    const DimsRef merged = merged_extents(stage);
    int64_t first = flat.begin;
    int64_t last = flat.end - 1;
    for (int i = length(merged) - 1; i >= 0; --i) {
      const bool wraps = first / merged[i] != last / merged[i];
      box.insert(stage.axis, wraps ? Range{0, merged[i]} : Range{first % merged[i], last % merged[i] + 1});
      first /= merged[i];
      last /= merged[i];
    }
  }
  return box;
}

/// The smallest box of its source that holds all that an access reads for `box`.
inline Box image(const Access& access, const Box& box) {
  Box result;
  for (const int64_t start : access.origin) result.push_back({start, start + 1});
  for (int axis = 0; axis < box.size(); ++axis) {
    for (int i = 0; i < result.size(); ++i) {
      const int64_t step = access.steps[axis][i];
      if (step == 0) continue;
      result[i].begin += step * (step > 0 ? box[axis].begin : box[axis].end - 1);
      result[i].end += step * (step > 0 ? box[axis].end - 1 : box[axis].begin);
    }
  }
  return result;
}

/// What the source has to compute for that.
inline Box box_of_source(const Stages& stages, const Access& access, const Box& box) {
  const Stage& source = stages[access.source];
  Box wanted = image(access, box);
  if (source.makes_whole_lines()) wanted[source.axis] = {0, source.extents[source.axis]};
  return wanted;
}

/// The shift of a stage's box by one index along an axis, which may be a reduced one.
inline Dims step_along(const Stage& stage, int axis) {
  return unit_step(axis < stage.rank ? stage.rank : stage.extents.size(), axis);
}

/// How far the points move at which a stage reads an operand, if its box moves by `shift` and they move evenly. That
/// may include the reduced axes.
inline std::optional<Dims> shift_of_reads(const Stage& stage, int operand, Dims shift) {
  const bool has_taps = shift.size() > stage.rank;
  shift.resize(stage.extents.size(), 0);
  if (stage.split == Split::blocked && shift[stage.rank - 1] != 0 && !has_taps) {
    int cuts = 0;
    for (int i = 0; i < stage.block.size(); ++i) {
      if (stage.block[i] == stage.extents[stage.rank + i]) continue;
      shift[stage.rank + i] = shift[stage.rank - 1] * stage.block[i];
      ++cuts;
    }
    if (cuts > 1) return std::nullopt;
  }
  for (const Folding folding : stage.foldings) {
    if (shift[folding.axis] % folding.step != 0) return std::nullopt;
    shift[folding.axis] /= folding.step;
  }
  if (stage.merges_axes()) {
    for (const int64_t extent : merged_extents(stage).subspan(1)) {
      if (shift[stage.axis] % extent != 0) return std::nullopt;
      shift[stage.axis] /= extent;
      shift.insert(stage.axis + 1, 0);
    }
  }
  if (stage.kind == StageKind::gather) {
    if (operand == 0) shift[stage.axis] = 0;
    if (operand > 0) shift.resize(stage.rank + stage.gathered_taps.size(), 0);
  } else if (stage.works_along_axis() && shift[stage.axis] != 0) {
    return std::nullopt;
  }
  return shift;
}

/// Whether a box of a pad or a fold would meet no border, if it moved a little along the axes that `shift` has.
inline bool is_clear_of_borders(const Stage& stage, const Box& box, const Dims& shift) {
  const auto sticks_out = [&](int axis, Range read) {
    return shift[axis] != 0 && (read.begin < 0 || read.end > stage.operand_extents[axis]);
  };
  for (int axis = 0; axis < stage.rank && stage.kind == StageKind::pad; ++axis) {
    if (sticks_out(axis, {box[axis].begin - stage.before[axis], box[axis].end - stage.before[axis]})) return false;
  }
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    if (sticks_out(folding.axis, windows_anywhere_over(folding, box[folding.axis], {0, stage.extents[tap++]})))
      return false;
  }
  return true;
}

/// Calls `use` with what a box has on either side of `middle` along one axis, and leaves it with the middle.
inline void peel_borders(Box& box, int64_t axis, Range middle, const auto& use) {
  for (const Range border : {Range{box[axis].begin, middle.begin}, Range{middle.end, box[axis].end}}) {
    box[axis] = border;
    if (border.size() > 0) use(box);
  }
  box[axis] = middle;
}

}  // namespace pleat::PLEAT_DETAIL
