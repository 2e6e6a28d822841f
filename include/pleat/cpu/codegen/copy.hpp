// Chooses the routine for a copy between strided arrays that do not overlap.
// All of the CPU's data movement goes through here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/emitter.hpp>
#include <pleat/cpu/codegen/loops.hpp>
#include <pleat/cpu/kernels/copies.hpp>
#include <pleat/cpu/kernels/pixels.hpp>
#include <pleat/cpu/kernels/streaming.hpp>
#include <pleat/cpu/kernels/transposes.hpp>

namespace pleat::PLEAT_DETAIL {

/// The arrays of a copy's loops.
enum Side { from_side, to_side };

enum class CopyKind : uint8_t {
  plain,
  streamed,         // it stores around the cache
  may_be_in_place,  // the two arrays may be one, and then it does nothing
};

/// Chooses once how to copy arrays of one geometry, and then emits that for any addresses.
class Copier {
 public:
  Copier() = default;
  Copier(const Loops<2>& loops, int element_size, CopyKind kind = CopyKind::plain) {
    prepare(loops, element_size, kind);
  }

  void prepare(const Loops<2>& loops, int element_size, CopyKind kind = CopyKind::plain) {
    kind_ = kind;
    outer_ = loops;
    outer_.sort_by([](const Loop<2>& loop) { return -std::abs(loop.steps[to_side]); });
    coalesce(outer_);
    columns_ = pop_loop(outer_);
    // A transposition reads forwards, so the rows of a picture that is turned are written from the last.
    first_ = {};
    for (Loop<2>& loop : outer_) {
      if (loop.steps[from_side] != -element_size) continue;
      first_ = {first_[from_side] - (loop.extent - 1) * element_size,
                first_[to_side] + (loop.extent - 1) * loop.steps[to_side]};
      loop = loop.by(-1, loop.extent);
    }
    if (columns_.steps == std::array<int64_t, 2>{element_size, element_size}) {
      columns_ = {columns_.extent * element_size, {1, 1}};
      rows_ = take_rows();
      copy_ = kind == CopyKind::streamed        ? stream_rows
              : suits_shuffles(rows_, columns_) ? Pixels::copy<uint8_t>
                                                : for_adjacent_bytes<vector_bytes>();
    } else {
      copy_ = element_size == 1   ? for_elements<uint8_t>()
              : element_size == 2 ? for_elements<uint16_t>()
              : element_size == 4 ? for_elements<uint32_t>()
                                  : for_elements<uint64_t>();
    }
    planes_ = pop_planes(outer_);
  }

  void emit(Emitter& out, Address from, Address to) const {
    Call call{copy_, shape_of(rows_, columns_), {}, {}, kind_ == CopyKind::may_be_in_place};
    call.shape.planes = planes_.extent;
    call.shape.output_plane_step = planes_.steps[to_side];
    for_each_point(outer_, [&](const auto& offsets) {
      call.output = to + first_[to_side] + offsets[to_side];
      const CallInput input{from + first_[from_side] + offsets[from_side], rows_.steps[from_side],
                            columns_.steps[from_side], planes_.steps[from_side]};
      out.call(call, {&input, 1});
    });
  }

  /// For a copy of at most two loops, of which the outer reads forwards: sets all of `block` but its addresses, and
  /// returns the routine that takes it.
  Routine as_one_call(Block& block) const {
    // A shuffle of single elements takes just one of the loops, as its rows.
    const bool is_whole = planes_.extent == 1;
    const Loop<2>& rows = is_whole ? rows_ : planes_;
    const Loop<2>& columns = is_whole ? columns_ : rows_;
    static_cast<BlockShape&>(block) = shape_of(rows, columns);
    block.inputs[0] = {nullptr, rows.steps[from_side], columns.steps[from_side]};
    block.plane_steps[0] = 0;
    const int64_t size = columns_.steps[to_side];
    return is_whole    ? copy_
           : size == 1 ? copy_elements<uint8_t>
           : size == 2 ? copy_elements<uint16_t>
           : size == 4 ? copy_elements<uint32_t>
                       : copy_elements<uint64_t>;
  }

 private:
  static BlockShape shape_of(const Loop<2>& rows, const Loop<2>& columns) {
    return {rows.extent, columns.extent, rows.steps[to_side], columns.steps[to_side]};
  }

  static bool suits_shuffles(const Loop<2>& pixels, const Loop<2>& channels) {
    const Block::Input from{nullptr, pixels.steps[from_side], channels.steps[from_side]};
    return Pixels(Plane({shape_of(pixels, channels), nullptr, nullptr, {from}, {}})).suit_shuffles();
  }

  Loop<2> take_rows() {
    return pop_rows(outer_,
                    [](const Loop<2>& rows) { return rows.extent * std::abs(rows.steps[to_side]) <= 8 * cache_line; });
  }

  template <int Bytes>
  Routine for_adjacent_bytes() const {
    if constexpr (Bytes > 2) {
      if (columns_.extent < Bytes) return for_adjacent_bytes<Bytes / 2>();
    }
    if constexpr (Bytes < 16) {
      return copy_short_rows<Bytes>;
    } else {
      return copy_rows<Bytes>;
    }
  }

  /// The routine for elements that are not adjacent on both sides. It also chooses the rows.
  template <class T>
  Routine for_elements() {
    if (columns_.steps[to_side] == sizeof(T)) {
      constexpr int widest = std::min<int>(lanes, vector_bytes / sizeof(T));
      if constexpr (widest < shuffled_elements<T>) {
        if (const Routine copy = for_vectors<T, shuffled_elements<T>>()) return copy;
      }
      if (const Routine copy = for_vectors<T, widest>()) return copy;
      if constexpr (sizeof(T) == 4 && widest > 4) {
        if (const Routine copy = for_vectors<T, 4>()) return copy;
      }
    }
    if (const Loop<2> single{1, {sizeof(T), sizeof(T)}}; suits_shuffles(columns_, single)) {
      rows_ = std::exchange(columns_, single);
      return Pixels::copy<T>;
    }
    rows_ = take_rows();
    if (columns_.steps[to_side] == sizeof(T) && suits_shuffles(rows_, columns_)) return Pixels::copy<T>;
    if (columns_.extent < std::min<int64_t>(rows_.extent, 8)) std::swap(rows_, columns_);
    return copy_elements<T>;
  }

  /// A way to write adjacent elements `Size` at a time, if there is one.
  template <class T, int Size>
  Routine for_vectors() {
    constexpr int64_t size = sizeof(T);
    const auto [columns, steps] = columns_;
    const int64_t step = steps[from_side] / size;
    const Routine by_rows = columns >= Size ? for_step<T, Size>(step) : nullptr;
    for (int i = 0; i < outer_.size(); ++i) {
      if (outer_[i].steps[from_side] != size) continue;
      Routine copy = columns >= Size && outer_[i].extent >= step ? for_phases<T, Size>(step) : nullptr;
      if (copy == nullptr && by_rows == nullptr) copy = for_transposing<T, Size>(outer_[i], columns);
      if (copy == nullptr) continue;
      rows_ = outer_.erase(i);
      return copy;
    }
    if (by_rows != nullptr) rows_ = take_rows();
    return by_rows;
  }

  /// The routine that `of` gives for a count of channels, if it has one. Elements of 4 bytes or more are transposed
  /// four at a time where there are more channels.
  template <class T>
  static Routine for_channels(int64_t count, const auto& of) {
    if (count == 2) return of.template operator()<2>();
    if (count == 3) return of.template operator()<3>();
    if (count == 4) return of.template operator()<4>();
    if constexpr (sizeof(T) <= 2) {
      if (count == 6) return of.template operator()<6>();
      if (count == 8) return of.template operator()<8>();
    }
    return nullptr;
  }

  template <class T, int Size>
  static Routine for_phases(int64_t step) {
    if constexpr (sizeof(T) >= 4 ? Size * sizeof(T) == vector_bytes : Size == shuffled_elements<T>)
      return for_channels<T>(step, []<int Count> { return deinterleave_blocks<T, Count, Size>; });
    return nullptr;
  }

  template <class T, int Size>
  static Routine for_transposing(const Loop<2>& rows, int64_t columns) {
    if (rows.extent >= Size && rows.steps[to_side] == columns * int64_t{sizeof(T)}) {
      if (const Routine copy = for_channels<T>(columns, []<int Count> { return transpose_blocks<T, Size, Count>; }))
        return copy;
    }
    if constexpr (Size <= lanes) {  // A larger square would not fit the registers.
      if (rows.extent >= Size && columns >= Size) return transpose_blocks<T, Size, Size>;
    }
    if constexpr (Size > 4 && sizeof(T) >= 4) {
      if (rows.extent >= Size && columns >= 4) return transpose_fours<T, Size, true>;
      if (rows.extent >= 4 && columns >= Size) return transpose_fours<T, Size, false>;
    }
    return nullptr;
  }

  template <class T, int Size>
  static Routine for_step(int64_t step) {
    if (step == 0) return fill_rows<T, Size>;
    if (step == -1) return gather_rows<T, Size, -1>;
    if (step == 2) return gather_rows<T, Size, 2>;
    if constexpr (Size >= 4) {
      if (step == 3) return gather_rows<T, Size, 3>;
      if (step == 4) return gather_rows<T, Size, 4>;
    }
    return nullptr;
  }

  std::array<int64_t, 2> first_{};  // where the loops begin on each side
  Loops<2> outer_;
  Loop<2> planes_{};
  Loop<2> rows_{};
  Loop<2> columns_{};
  CopyKind kind_ = CopyKind::plain;
  Routine copy_ = nullptr;
};

}  // namespace pleat::PLEAT_DETAIL
