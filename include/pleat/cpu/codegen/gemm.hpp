// The calls of a matrix product for one box. It takes both operands with any strides, so windows need no buffer of
// their own: the right one is packed into a panel, and the left one is read through tables of offsets. So
// are the totals, and a fold of a product adds one product to them for each of its taps.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/codegen/region.hpp>
#include <pleat/cpu/schedule/gemm_cost.hpp>
#include <span>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Rows that are an odd number of cache lines apart do not compete for the same sets.
inline int64_t odd_lines(int64_t bytes) { return (ceil_div(bytes, cache_line) | 1) * cache_line; }

class GemmCalls {
 public:
  /// `box` includes all its taps. `table` is working memory.
  GemmCalls(Emitter& out, const Stage& stage, const StageTiling& tiling, StageBases bases, const Box& box,
            std::vector<int64_t>& table)
      : out_(out),
        stage_(stage),
        tiling_(tiling),
        bases_(bases),
        box_(box),
        table_(table),
        shape_(gemm_shape(stage, extents_of(box))) {
    const bool transposed = is_cheaper_transposed(stage, shape_);
    right_ = packed_operand(stage, transposed);
    if (transposed) {
      std::swap(shape_.rows, shape_.columns);
      std::swap(down_, across_);
    }
    row_bytes_ = round_up(shape_.columns * size_, vector_);
    // A panel of one register tile is read from end to end, and gaps would be fetched with it.
    step_ = row_bytes_ <= gemm_tile_vectors * vector_ ? row_bytes_ : odd_lines(row_bytes_);
    totals_ = out.reserve(bases.spare(), shape_.batch * shape_.rows * step_);
  }

  /// Whether the right operand stays packed, for as long as boxes need the same part of it.
  bool keeps_right() const { return right_ == tiling_.kept_operand; }

  /// Packs such an operand for all chunks, unless an earlier box has.
  void pack_kept(const Region& right) {
    const Address panel = out_.reserve(bases_.kept(), shape_.depth * step_);
    out_.fill_unless_held(contents_of(bases_.kept(), box_, bases_.kept_position(), position_strides(stage_, right_)),
                          [&] {
                            int64_t done = 0;
                            for_each_chunk(stage_, tiling_, box_, [&](const Box& chunk) {
                              clear_padding(panel + done * step_, depth_of(chunk));
                              packer(right, chunk).emit(out_, right.first_of(chunk), panel + done * step_);
                              done += depth_of(chunk);
                            });
                          });
  }

  /// Adds the products for the next chunk of the reduced axes.
  void add(const std::array<Region, 2>& operands, const Box& chunk) {
    if (stage_.folds_product() && !has_totals_) clear();
    const Region& right = operands[right_];
    const int64_t depth = depth_of(chunk);
    const Address panel =
        keeps_right() ? Address{bases_.kept(), done_ * step_} : out_.reserve(bases_.right(), depth * step_);
    if (!keeps_right()) clear_padding(panel, depth);
    const Copier pack_right = packer(right, chunk);
    const bool adds = std::exchange(has_totals_, true);
    done_ += depth;

    const Box windows = windows_over(stage_, chunk);
    if (is_empty(windows)) return;
    const Region& left = operands[1 - right_];
    const std::optional<Region> packed_left = room_for_left(left, windows);
    const Copier pack_left = packed_left ? left_packer(left, *packed_left, windows) : Copier();
    const Region sums = totals();
    Loops<3> batches;
    for (const int64_t axis : axes_of(GemmRole::batch))
      batches.push_back({chunk[axis].size(), {left.steps[axis], right.steps[axis], sums.steps[axis]}});

    std::optional<Call> call;
    for_each_point(batches, [&](const auto& offsets) {
      if (packed_left) pack_left.emit(out_, left.first_of(windows) + offsets[0], packed_left->first_of(windows));
      if (!keeps_right()) pack_right.emit(out_, right.first_of(chunk) + offsets[1], panel);
      for_each_tap(chunk, [&](const Box& part, int64_t first_term) {
        const Region to = landing(sums, part);
        if (!call || stage_.folds_product()) call = call_for(packed_left.value_or(left), to, part, adds);
        call->output = to.first_of(part) + offsets[2];
        const Address rows = packed_left ? packed_left->first_of(part) : left.first_of(part) + offsets[0];
        out_.call(*call, std::array{CallInput{rows, 0, 0}, CallInput{panel + first_term * step_, step_, size_}});
      });
    });
  }

  /// Starts the totals from zero, so that any chunk may be left out.
  void clear() {
    Copier({{shape_.batch * shape_.rows * step_ / size_, {0, size_}}}, size_).emit(out_, zero_words(), totals_);
    has_totals_ = true;
  }

  /// Where the sums of the chunks so far are. Each row has `padded_columns` adjacent ones.
  Region totals() const {
    return buffer(totals_, box_.first(stage_.rank),
                  {{GemmRole::batch, shape_.rows * step_}, {down_, step_}, {across_, size_}});
  }

  int64_t padded_columns() const { return row_bytes_ / size_; }

  /// Writes the totals into the box of results, unless that is where they are.
  void finish(const Region& to) const {
    if (to.origin.base != totals_.base) copy_box(out_, totals(), to, box_, stage_.type);
  }

 private:
  /// The axes of one role lie densely in a buffer, the innermost `step` bytes apart.
  struct Run {
    GemmRole role;
    int64_t step;
  };

  int64_t depth_of(const Box& chunk) const { return product(extents_of(chunk).from(stage_.rank)); }

  /// Outermost first.
  Dims axes_of(GemmRole role) const {
    Dims axes;
    for (const int64_t axis : stage_.schedule.order) {
      if (gemm_role(stage_, axis) == role) axes.push_back(axis);
    }
    return axes;
  }

  /// A box that lies at `start`. The axes that have no run take no room.
  Region buffer(Address start, std::span<const Range> box, std::initializer_list<Run> runs) const {
    Region region{start, Dims(static_cast<int>(box.size()), 0)};
    for (auto [role, step] : runs) {
      for (Dims axes = axes_of(role); !axes.empty();) {
        const int64_t axis = axes.pop_back();
        region.steps[axis] = std::exchange(step, step * box[axis].size());
        region.origin.offset -= box[axis].begin * region.steps[axis];
      }
    }
    return region;
  }

  /// The loops along a box's axes of some roles, from one region to another.
  Loops<2> loops(const Box& box, std::initializer_list<GemmRole> roles, const Region& from, const Region& to) const {
    Loops<2> result;
    for (const GemmRole role : roles) {
      for (const int64_t axis : axes_of(role)) result.push_back({box[axis].size(), {from.steps[axis], to.steps[axis]}});
    }
    return result;
  }

  Copier packer(const Region& right, const Box& chunk) const {
    const Region panel = buffer({}, chunk, {{GemmRole::depth, step_}, {across_, size_}});
    return {loops(chunk, {across_, GemmRole::depth}, right, panel), size_};
  }

  /// The left operand is the same for all of a fold's taps.
  Box with_one_tap(Box box) const {
    for (int tap = stage_.rank; tap < stage_.first_summed(); ++tap) box[tap] = {0, 1};
    return box;
  }

  /// The left operand stays where it is, unless it is read often and each term would take a cache line.
  std::optional<Region> room_for_left(const Region& left, const Box& windows) const {
    const Box box = with_one_tap(windows);
    const int64_t terms = depth_of(box);
    if (shape_.columns * (depth_of(windows) / terms) < 8 * lanes) return std::nullopt;
    for (int axis = stage_.rank; axis < box.size(); ++axis) {
      if (box[axis].size() > 1 && std::abs(left.steps[axis]) < cache_line) return std::nullopt;
    }
    const int64_t row = odd_lines(terms * size_);
    int64_t rows = 1;
    for (const int64_t axis : axes_of(down_)) rows *= box[axis].size();
    Region packed = buffer(out_.reserve(bases_.left(), rows * row), box, {{down_, row}, {GemmRole::depth, size_}});
    for (int tap = stage_.rank; tap < stage_.first_summed(); ++tap) packed.steps[tap] = 0;
    return packed;
  }

  Copier left_packer(const Region& left, const Region& packed, const Box& windows) const {
    return {loops(with_one_tap(windows), {GemmRole::depth, down_}, left, packed), size_};
  }

  /// Calls `use` with the windows of each of a fold's taps that land in the box, and with the tap's first row in the
  /// panel. Any other product has one such part, which is the whole chunk.
  void for_each_tap(const Box& chunk, const auto& use) const {
    const Dims one_tap(static_cast<int>(stage_.foldings.size()), 1);
    const int64_t taps = count_tiles(chunk.from(stage_.rank), one_tap);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Box part = windows_over(stage_, nth_tile(chunk, stage_.rank, one_tap, stage_.schedule.order, tap));
      if (!is_empty(part)) use(part, tap * depth_of(part));
    }
  }

  /// Where the products of a box go, by its own indices: those of a fold are its windows and taps.
  Region landing(Region sums, const Box& box) const {
    sums.steps.resize(box.size(), 0);
    for (int tap = stage_.rank; const Folding folding : stage_.foldings) {
      sums.steps[tap++] = sums.steps[folding.axis] * folding.dilation;
      sums.steps[folding.axis] *= folding.step;
    }
    return sums;
  }

  Call call_for(const Region& left, const Region& to, const Box& box, bool adds) const {
    table_.clear();
    list_offsets<1>(loops(box, {GemmRole::depth}, left, to));
    const int64_t terms = std::ssize(table_);
    list_offsets<2>(loops(box, {down_}, left, to));
    const int64_t rows = (std::ssize(table_) - terms) / 2;
    table_.resize(terms + 2 * round_up(rows, gemm_tile_rows), 0);
    return {stage_.kernel->gemm,
            {.rows = rows,
             .columns = padded_columns(),
             .taps = terms,
             .tap_offsets = out_.keep(table_),
             .reads_memory = tiling_.fetches_left,
             .adds = adds}};
  }

  /// What pads a panel is thrown away, but stray subnormal numbers there would be slow.
  void clear_padding(Address panel, int64_t depth) const {
    if (row_bytes_ == shape_.columns * size_) return;
    Copier({{depth, {0, step_}}, {vector_ / size_, {0, size_}}}, size_)
        .emit(out_, zero_words(), panel + (row_bytes_ - vector_));
  }

  /// Appends the offsets into the first `Arrays` arrays to the table, for each point.
  template <int Arrays>
  void list_offsets(Loops<2> loops) const {
    table_.resize(table_.size() + Arrays * count_points(loops));
    auto next = table_.end() - Arrays * count_points(loops);
    const Loop<2> inner = pop_loop(loops);
    for_each_point(loops, [&](const auto& offsets) {
      for (int64_t i = 0; i < inner.extent; ++i) {
        for (int array = 0; array < Arrays; ++array) *next++ = offsets[array] + i * inner.steps[array];
      }
    });
  }

  Emitter& out_;
  const Stage& stage_;
  const StageTiling& tiling_;
  StageBases bases_;
  const Box& box_;
  std::vector<int64_t>& table_;

  // With the operands in the places that the kernel gives them.
  GemmShape shape_;
  int right_;
  GemmRole down_ = GemmRole::row;
  GemmRole across_ = GemmRole::column;

  int size_ = size_of(stage_.type);
  int64_t vector_ = stage_.kernel->width * int64_t{sizeof(float)};
  int64_t row_bytes_;  // in whole vectors
  int64_t step_;       // from one row of the panel, or of the totals, to the next
  Address totals_;
  bool has_totals_ = false;
  int64_t done_ = 0;  // the taps of the chunks so far
};

}  // namespace pleat::PLEAT_DETAIL
