// How the kernels of a reducer get at their lines. Each lane takes one line, so lines that do not lie side by side in
// memory are transposed through a small panel, a piece at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <pleat/core/layout.hpp>
#include <pleat/core/linkage.hpp>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/ways.hpp>

namespace pleat::PLEAT_DETAIL {

/// The elements of a piece of some lines: adjacent across the lines, and `step` bytes apart along them.
struct Strip {
  std::byte* at(int64_t place) const { return data + place * step; }

  std::byte* data;
  int64_t step;
};

/// One array of a block, whose rows are lines.
class Panel {
 public:
  static constexpr int64_t length = 64;

  /// Its strips are `width` lines wide.
  void point_at(const std::byte* data, int64_t line_step, int64_t step, DType type, int width) {
    data_ = const_cast<std::byte*>(data);  // only `write` writes, and only outputs call it
    line_step_ = line_step;
    step_ = step;
    size_ = size_of(type);
    width_ = width;
  }

  /// Whether whole vectors of lines need no copy.
  bool is_direct() const { return width_ == 1 || line_step_ == size_; }

  /// Where the strip is for so many `lines` from `first` on. An output's is filled, and then goes to `write`.
  Strip strip(int64_t first, int64_t lines, Range places) {
    if (is_in_place(lines)) return {source(first, places.begin), step_};
    // The panel keeps the order that the places have in memory, in which they transpose fastest.
    const int64_t pitch = int64_t{width_} * size_;
    return step_ >= 0 ? Strip{buffer_.data(), pitch} : Strip{buffer_.data() + (places.size() - 1) * pitch, -pitch};
  }

  /// The same for an input. Spare lanes repeat the first line, so that they cannot make a kernel fail.
  Strip read(int64_t first, int64_t lines, Range places) {
    if (!is_in_place(lines)) pack(first, lines, places);
    return strip(first, lines, places);
  }

  void write(int64_t first, int64_t lines, Range places) {
    if (!is_in_place(lines)) unpack(first, lines, places);
  }

 private:
  bool is_in_place(int64_t lines) const { return is_direct() && lines == width_; }
  std::byte* source(int64_t line, int64_t place) const { return data_ + line * line_step_ + place * step_; }
  /// The lowest address of a line's piece.
  std::byte* start(int64_t line, Range places) const {
    return source(line, step_ >= 0 ? places.begin : places.end - 1);
  }

  PLEAT_ENGINE void pack(int64_t first, int64_t lines, Range places);
  PLEAT_ENGINE void unpack(int64_t first, int64_t lines, Range places);

  alignas(cache_line) std::array<std::byte, length * lanes * sizeof(Word)> buffer_;
  std::byte* data_;
  int64_t line_step_;
  int64_t step_;
  int size_;
  int width_;

  // The last copy. Most pieces have its geometry, and those of a broadcast even its source.
  Routine copy_ = nullptr;
  Block copied_;
  Routine fill_ = nullptr;  // of the spare lanes
  Block filled_;
  std::array<int64_t, 2> extents_{};
};

template <class R>
using WidestWay = std::conditional_t<R::per_element, Plainly, Abreast>;

/// A reducer's operands, as it sees them when it is run that `Way`.
template <class R, class Way>
class LineOperands {
 public:
  static constexpr auto types = R::Inputs::dtypes;
  using State = ReducerState<R, typename Way::Machine>;

  /// A piece of one vector of lines.
  struct Piece {
    PLEAT_INLINE auto operator[](int64_t place) const {
      return with_indices<types.size()>([&](auto... i) PLEAT_INLINE_LAMBDA {
        return ReducerElement<R, typename Way::Machine>{Way::template load<TypeOf<types[i]>>(strips[i].at(place))...};
      });
    }

    std::array<Strip, types.size()> strips;
  };

  explicit LineOperands(const Block& block) : rows_(block.rows) {
    for (size_t i = 0; i < types.size(); ++i) {
      const auto [data, row_step, column_step] = block.inputs[i];
      panels_[i].point_at(data, row_step, column_step, types[i], Way::width);
      side_by_side_ = side_by_side_ || (Way::width > 1 && panels_[i].is_direct());
    }
  }

  /// The lines in each vector.
  int64_t lines() const { return std::min<int64_t>(rows_, Way::width); }
  int64_t vectors() const { return ceil_div(rows_, Way::width); }
  /// The first line of a vector. The last one overlaps the one before it.
  int64_t first_of(int64_t vector) const { return std::min(vector * Way::width, rows_ - lines()); }

  PLEAT_INLINE Piece read(int64_t first, Range places) {
    Piece piece;
    for (size_t i = 0; i < types.size(); ++i) piece.strips[i] = panels_[i].read(first, lines(), places);
    return piece;
  }

  /// Calls `use` for the pieces of each vector of lines in turn, with its first line and the state that it has left.
  /// Lines that lie side by side take turns at short pieces, so that memory is read in long runs.
  PLEAT_INLINE void for_each_piece(int64_t length, const auto& use) {
    constexpr int64_t most_vectors = Way::width == 1 ? 1 : 32;
    const int64_t together = side_by_side_ ? most_vectors : 1;
    const int64_t piece = Way::width == 1 ? length : side_by_side_ && vectors() > 2 ? 12 : Panel::length;
    std::array<State, most_vectors> states;
    for (int64_t group = 0; group < vectors(); group += together) {
      for (int64_t begin = 0; begin < length; begin += piece) {
        for (int64_t i = 0; i < std::min(together, vectors() - group); ++i)
          use(first_of(group + i), Range{begin, std::min(begin + piece, length)}, states[i]);
      }
    }
  }

 private:
  std::array<Panel, types.size()> panels_;
  int64_t rows_;
  bool side_by_side_ = false;
};

}  // namespace pleat::PLEAT_DETAIL

#ifndef PLEAT_PRECOMPILED
#include <pleat/cpu/kernels/panel_copies.hpp>
#endif
