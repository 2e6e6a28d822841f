// The calls of a matrix product for one box. It takes both operands with any strides, so windows need no buffer of
// their own: the right one is packed into a panel, and the left one is read through tables of offsets.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/codegen/region.hpp>
#include <pleat/cpu/schedule/gemm_cost.hpp>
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
    rows_ = round_up(shape_.rows, gemm_tile_rows);
    row_bytes_ = round_up(shape_.columns * size_, vector_);
    // A panel of one register tile is read from end to end, and gaps would be fetched with it.
    step_ = row_bytes_ <= gemm_tile_vectors * vector_ ? row_bytes_ : odd_lines(row_bytes_);
    totals_ = out.reserve(bases.spare(), shape_.batch * rows_ * step_);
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
    const Region& left = operands[1 - right_];
    const Region& right = operands[right_];
    const int64_t depth = depth_of(chunk);
    const Address panel =
        keeps_right() ? Address{bases_.kept(), done_ * step_} : out_.reserve(bases_.right(), depth * step_);
    if (!keeps_right()) clear_padding(panel, depth);
    const Copier pack_right = packer(right, chunk);

    // The left operand stays where it is, unless it is read often and each term would take a cache line.
    const Run rows{down_, odd_lines(depth * size_)};
    const Run terms{GemmRole::depth, size_};
    const Loops<2> taps = loops(chunk, left, {terms});
    const bool packs_left =
        shape_.columns >= 8 * lanes && std::all_of(taps.begin(), taps.end(), [](const Loop<2>& loop) {
          return loop.extent == 1 || std::abs(loop.steps[from_side]) >= cache_line;
        });
    const Copier pack_left = packs_left ? Copier(loops(chunk, left, {rows, terms}), size_) : Copier();
    const Address packed_left = packs_left ? out_.reserve(bases_.left(), shape_.rows * rows.step) : Address{};
    table_.assign(depth + rows_, 0);
    list_offsets(taps, packs_left ? to_side : from_side, table_.data());
    list_offsets(loops(chunk, left, {rows}), packs_left ? to_side : from_side, table_.data() + depth);

    Call call{stage_.kernel->gemm,
              {.rows = rows_,
               .columns = padded_columns(),
               .output_row_step = step_,
               .taps = depth,
               .tap_offsets = out_.keep(table_),
               .reads_memory = tiling_.fetches_left,
               .adds = std::exchange(has_totals_, true)}};
    const Loops<2> left_batch = loops(chunk, left, {{GemmRole::batch, rows_ * step_}});
    const Loops<2> right_batch = loops(chunk, right, {{GemmRole::batch, rows_ * step_}});
    Loops<3> batches;
    for (int i = 0; i < left_batch.size(); ++i) {
      const auto [extent, steps] = left_batch[i];
      batches.push_back({extent, {steps[from_side], right_batch[i].steps[from_side], steps[to_side]}});
    }
    for_each_point(batches, [&](const auto& offsets) {
      const Address own_left = left.first_of(chunk) + offsets[0];
      if (packs_left) pack_left.emit(out_, own_left, packed_left);
      if (!keeps_right()) pack_right.emit(out_, right.first_of(chunk) + offsets[1], panel);
      call.output = totals_ + offsets[2];
      out_.call(call, std::array{CallInput{packs_left ? packed_left : own_left, 0, 0}, CallInput{panel, step_, size_}});
    });
    done_ += depth;
  }

  /// Starts the totals from zero, so that any chunk may be left out.
  void clear() {
    Copier({{shape_.batch * rows_ * step_ / size_, {0, size_}}}, size_).emit(out_, zero_words(), totals_);
    has_totals_ = true;
  }

  /// Where the sums of the chunks so far are. Each row has `padded_columns` adjacent ones.
  Region totals() const {
    Region region{totals_, Dims(stage_.rank, 0)};
    for (auto [role, step] : {Run{GemmRole::batch, rows_ * step_}, Run{down_, step_}, Run{across_, size_}}) {
      for (int i = stage_.schedule.order.size() - 1; i >= 0; --i) {
        const int64_t axis = stage_.schedule.order[i];
        if (gemm_role(stage_, axis) != role) continue;
        region.steps[axis] = std::exchange(step, step * box_[axis].size());
        region.origin.offset -= box_[axis].begin * region.steps[axis];
      }
    }
    return region;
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

  /// The loops from a box of `region` to a buffer.
  Loops<2> loops(const Box& box, const Region& region, std::initializer_list<Run> runs) const {
    Loops<2> result;
    for (auto [role, step] : runs) {
      for (int i = stage_.schedule.order.size() - 1; i >= 0; --i) {
        const int64_t axis = stage_.schedule.order[i];
        if (gemm_role(stage_, axis) != role) continue;
        result.insert(0, {box[axis].size(), {region.steps[axis], step}});
        step *= box[axis].size();
      }
    }
    return result;
  }

  Copier packer(const Region& right, const Box& chunk) const {
    return {loops(chunk, right, {{GemmRole::depth, step_}, {across_, size_}}), size_};
  }

  /// What pads a panel is thrown away, but stray subnormal numbers there would be slow.
  void clear_padding(Address panel, int64_t depth) const {
    if (row_bytes_ == shape_.columns * size_) return;
    Copier({{depth, {0, step_}}, {vector_ / size_, {0, size_}}}, size_)
        .emit(out_, zero_words(), panel + (row_bytes_ - vector_));
  }

  static void list_offsets(Loops<2> loops, Side side, int64_t* next) {
    const Loop<2> inner = pop_loop(loops);
    for_each_point(loops, [&](const auto& offsets) {
      for (int64_t i = 0; i < inner.extent; ++i) *next++ = offsets[side] + i * inner.steps[side];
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
  int64_t rows_;       // in whole register tiles
  int64_t row_bytes_;  // in whole vectors
  int64_t step_;       // from one row of the panel, or of the totals, to the next
  Address totals_;
  bool has_totals_ = false;
  int64_t done_ = 0;  // the taps of the chunks so far
};

}  // namespace pleat::PLEAT_DETAIL
