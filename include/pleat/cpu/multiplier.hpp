// Runs a matrix product for one box. It takes both operands with any strides, so windows need no buffer of their own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <pleat/cpu/moves.hpp>
#include <pleat/cpu/scratch.hpp>
#include <pleat/plan/pass.hpp>
#include <pleat/plan/product_cost.hpp>
#include <utility>
#include <vector>

namespace pleat::detail {

class Multiplier {
 public:
  /// Starts on a box, which includes all its taps. A kept operand stays packed for as long as boxes need that part.
  void begin(const Stage& stage, const Step& step, const Box& box) {
    const ProductShape shape = product_shape(stage, extents_of(box));
    transposed_ = is_cheaper_transposed(stage, shape);
    const bool keeps = packed_operand(stage, transposed_) == step.kept_operand;
    const Box part = keeps ? moving_part(stage.operands[step.kept_operand], box) : Box{};
    is_packed_ = keeps && part == kept_;
    kept_ = part;
    kept_depth_ = keeps ? shape.depth : 0;
    fetches_left_ = step.fetches_left;
    done_ = 0;
  }

  void forget() { kept_ = {}; }

  int64_t bytes() const { return left_.size() + right_.size() + totals_.size(); }

  /// Adds the products for the next chunk of the reduced axes.
  void add(const Stage& stage, const std::array<Region, 2>& operands, const Box& chunk) {
    const int size = size_of(stage.type);
    using enum ProductRole;
    ProductShape shape = product_shape(stage, extents_of(chunk));
    if (transposed_) std::swap(shape.rows, shape.columns);
    const auto [down, across] = transposed_ ? std::pair(column, row) : std::pair(row, column);
    const Region& left = operands[1 - packed_operand(stage, transposed_)];
    const Region& right = operands[packed_operand(stage, transposed_)];
    const int64_t rows = round_up(shape.rows, Panels::tile_rows);
    const int64_t vector = stage.kernel->width * int64_t{sizeof(float)};
    const int64_t row_bytes = round_up(shape.columns * size, vector);
    // A panel of one register tile is read from end to end, and gaps would be fetched with it.
    const int64_t step = row_bytes <= Panels::tile_vectors * vector ? row_bytes : spread(row_bytes);
    std::byte* const packed_right =
        kept_depth_ > 0 ? right_.reserve(kept_depth_ * step) + done_ * step : right_.reserve(shape.depth * step);
    total_ = totals_.reserve(shape.batch * rows * step);

    const std::optional<Copier> pack_left = locate_left(stage, chunk, left, down, shape);
    const Copier pack_right(loops(stage, chunk, right, {{depth, step}, {across, size}}), size);
    const Loops<2> left_batch = loops(stage, chunk, left, {{batch, rows * step}});
    const Loops<2> right_batch = loops(stage, chunk, right, {{batch, rows * step}});
    Loops<3> batches;
    for (int i = 0; i < left_batch.size(); ++i) {
      const auto [extent, steps] = left_batch[i];
      batches.push_back({extent, {steps[from_side], right_batch[i].steps[from_side], steps[to_side]}});
    }
    total_steps_ = {{{batch, rows * step}, {down, step}, {across, size}}};

    // What pads the panel is thrown away, but stray subnormal numbers there would be slow.
    for (int64_t k = 0; k < shape.depth && !is_packed_ && row_bytes > shape.columns * size; ++k) {
      std::memset(packed_right + k * step + row_bytes - vector, 0, vector);
    }
    for_each_point(batches, [&](const auto& offsets) {
      const std::byte* const own_left = left.first_of(chunk) + offsets[0];
      if (pack_left) (*pack_left)(own_left, packed_left_);
      if (!is_packed_) pack_right(right.first_of(chunk) + offsets[1], packed_right);
      stage.kernel->multiply({rows, row_bytes / size, shape.depth, pack_left ? packed_left_ : own_left,
                              row_offsets_.data(), depth_offsets_.data(), packed_right, total_ + offsets[2], step,
                              done_ > 0, fetches_left_});
    });
    done_ += shape.depth;
  }

  /// Writes the totals into a box of results.
  void finish(const Stage& stage, const Region& to, const Box& box) const {
    Loops<2> all = loops(stage, box, to, {total_steps_[0], total_steps_[1], total_steps_[2]});
    for (Loop<2>& loop : all) std::swap(loop.steps[from_side], loop.steps[to_side]);
    Copier(all, size_of(stage.type))(total_, to.first_of(box));
  }

 private:
  /// The axes of one role lie densely in a buffer, the innermost `step` bytes apart.
  struct Run {
    ProductRole role;
    int64_t step;
  };

  /// An odd number of cache lines, so that rows do not compete for the same sets.
  static int64_t spread(int64_t bytes) { return (ceil_div(bytes, 64) | 1) * 64; }

  /// The loops from a box of `region` to a buffer.
  static Loops<2> loops(const Stage& stage, const Box& box, const Region& region, std::initializer_list<Run> runs) {
    Loops<2> result;
    for (auto [role, step] : runs) {
      for (int i = stage.order.size() - 1; i >= 0; --i) {
        const int64_t axis = stage.order[i];
        if (product_role(stage, axis) != role) continue;
        result.insert(0, {box[axis].size(), {region.steps[axis], step}});
        step *= box[axis].size();
      }
    }
    return result;
  }

  /// Lists where the left operand's elements are. It stays where it is, unless it is read often and each term would
  /// take a cache line. Then this returns the copy that packs it.
  std::optional<Copier> locate_left(const Stage& stage, const Box& chunk, const Region& left, ProductRole down,
                                    const ProductShape& shape) {
    const int size = size_of(stage.type);
    const Run rows{down, spread(shape.depth * size)};
    const Run terms{ProductRole::depth, size};
    const Loops<2> depth = loops(stage, chunk, left, {terms});
    const bool packs = shape.columns >= 8 * lanes && std::all_of(depth.begin(), depth.end(), [](const Loop<2>& loop) {
                         return loop.extent == 1 || std::abs(loop.steps[from_side]) >= cache_line;
                       });
    list_offsets(loops(stage, chunk, left, {rows}), packs ? to_side : from_side, row_offsets_);
    row_offsets_.resize(round_up(shape.rows, Panels::tile_rows), 0);
    list_offsets(depth, packs ? to_side : from_side, depth_offsets_);
    if (!packs) return std::nullopt;
    packed_left_ = left_.reserve(shape.rows * rows.step);
    return Copier(loops(stage, chunk, left, {rows, terms}), size);
  }

  static void list_offsets(Loops<2> loops, Side side, std::vector<int64_t>& list) {
    list.resize(count_points(loops));
    const Loop<2> inner = pop_loop(loops);
    int64_t* next = list.data();
    for_each_point(loops, [&](const auto& offsets) {
      for (int64_t i = 0; i < inner.extent; ++i) *next++ = offsets[side] + i * inner.steps[side];
    });
  }

  std::vector<int64_t> row_offsets_;
  std::vector<int64_t> depth_offsets_;
  Scratch left_;
  Scratch right_;
  Scratch totals_;

  Box kept_;                // the part of the right operand that is packed, with all its chunks
  int64_t kept_depth_ = 0;  // or 0 if only one chunk is
  bool is_packed_ = false;  // whether an earlier box has done that
  bool transposed_ = false;
  bool fetches_left_ = false;
  int64_t done_ = 0;  // taps
  std::byte* packed_left_ = nullptr;
  std::byte* total_ = nullptr;
  std::array<Run, 3> total_steps_{};
};

}  // namespace pleat::detail
