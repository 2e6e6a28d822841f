// Copies between strided arrays that do not overlap. All of the CPU's data movement goes through here.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/loops.hpp>
#include <pleat/cpu/pixels.hpp>
#include <pleat/cpu/planes.hpp>
#include <pleat/cpu/streaming.hpp>
#include <pleat/cpu/tapes.hpp>
#include <pleat/cpu/transposes.hpp>

namespace pleat::detail {

enum class Stores : uint8_t { cached, streamed };

/// Chooses once how to copy arrays of one geometry, and then does so for any addresses.
class Copier {
 public:
  Copier() = default;
  Copier(const Loops<2>& loops, int element_size, Stores stores = Stores::cached) {
    prepare(loops, element_size, stores);
  }

  void prepare(const Loops<2>& loops, int element_size, Stores stores = Stores::cached) {
    outer_ = loops;
    outer_.sort_by([](const Loop<2>& loop) { return -std::abs(loop.steps[to_side]); });
    coalesce(outer_);
    plane_.columns = pop_loop(outer_);
    if (plane_.columns.steps == std::array<int64_t, 2>{element_size, element_size}) {
      plane_.columns = {plane_.columns.extent * element_size, {1, 1}};
      plane_.rows = take_rows();
      copy_ = stores == Stores::streamed       ? stream_rows
              : Pixels(plane_).suit_shuffles() ? Pixels::copy<uint8_t>
                                               : for_adjacent_bytes<vector_bytes>();
    } else {
      copy_ = element_size == 1   ? for_elements<uint8_t>()
              : element_size == 2 ? for_elements<uint16_t>()
              : element_size == 4 ? for_elements<uint32_t>()
                                  : for_elements<uint64_t>();
    }
  }

  void operator()(const std::byte* from, std::byte* to) const {
    Tapes* const tapes = Tapes::recording();
    for_each_point(outer_, [&](const auto& offsets) {
      if (tapes != nullptr) tapes->add(copy_, plane_, from + offsets[from_side], to + offsets[to_side]);
      copy_(plane_, from + offsets[from_side], to + offsets[to_side]);
    });
  }

 private:
  /// The next loop, unless the plane would then be too small to be worth a call, and a longer loop is at hand.
  Loop<2> take_rows() {
    const int last = outer_.size() - 1;
    const bool small = last > 0 && outer_[last].extent * std::abs(outer_[last].steps[to_side]) <= 8 * cache_line;
    return small && outer_[last - 1].extent > outer_[last].extent ? outer_.erase(last - 1) : pop_loop(outer_);
  }

  template <int Bytes>
  PlaneCopy for_adjacent_bytes() const {
    if constexpr (Bytes > 2) {
      if (plane_.columns.extent < Bytes) return for_adjacent_bytes<Bytes / 2>();
    }
    return copy_rows<Bytes>;
  }

  /// Also chooses the plane's rows.
  template <class T>
  PlaneCopy for_elements() {
    if (plane_.columns.steps[to_side] == sizeof(T)) {
      constexpr int widest = std::min<int>(lanes, vector_bytes / sizeof(T));
      if (const PlaneCopy copy = for_vectors<T, widest>()) return copy;
      if constexpr (sizeof(T) == 4 && widest > 4) {
        if (const PlaneCopy copy = for_vectors<T, 4>()) return copy;
      }
    }
    if (const Plane singles{plane_.columns, {1, {sizeof(T), sizeof(T)}}}; Pixels(singles).suit_shuffles()) {
      plane_ = singles;
      return Pixels::copy<T>;
    }
    plane_.rows = take_rows();
    if (plane_.columns.steps[to_side] == sizeof(T) && Pixels(plane_).suit_shuffles()) return Pixels::copy<T>;
    if (plane_.columns.extent < std::min<int64_t>(plane_.rows.extent, 8)) std::swap(plane_.rows, plane_.columns);
    return copy_elements<T>;
  }

  /// A way to write adjacent elements `Size` at a time, if there is one.
  template <class T, int Size>
  PlaneCopy for_vectors() {
    constexpr int64_t size = sizeof(T);
    const auto [columns, steps] = plane_.columns;
    if (const PlaneCopy copy = columns >= Size ? for_step<T, Size>(steps[from_side] / size) : nullptr) {
      plane_.rows = take_rows();
      return copy;
    }
    for (int i = 0; i < outer_.size(); ++i) {
      if (outer_[i].steps[from_side] != size) continue;
      if (const PlaneCopy copy = for_transposing<T, Size>(outer_[i], columns)) {
        plane_.rows = outer_.erase(i);
        return copy;
      }
    }
    return nullptr;
  }

  template <class T, int Size>
  static PlaneCopy for_transposing(const Loop<2>& rows, int64_t columns) {
    if (rows.extent >= Size && rows.steps[to_side] == columns * int64_t{sizeof(T)}) {
      if (columns == 2) return transpose_blocks<T, Size, 2>;
      if (columns == 3) return transpose_blocks<T, Size, 3>;
      if (columns == 4) return transpose_blocks<T, Size, 4>;
    }
    if (rows.extent >= Size && columns >= Size) return transpose_blocks<T, Size, Size>;
    if constexpr (Size > 4 && sizeof(T) >= 4) {
      if (rows.extent >= Size && columns >= 4) return transpose_fours<T, Size, true>;
      if (rows.extent >= 4 && columns >= Size) return transpose_fours<T, Size, false>;
    }
    return nullptr;
  }

  template <class T, int Size>
  static PlaneCopy for_step(int64_t step) {
    if (step == 0) return fill_rows<T, Size>;
    if (step == -1) return gather_rows<T, Size, -1>;
    if (step == 2) return gather_rows<T, Size, 2>;
    if constexpr (Size >= 4) {
      if (step == 3) return gather_rows<T, Size, 3>;
      if (step == 4) return gather_rows<T, Size, 4>;
    }
    return nullptr;
  }

  Loops<2> outer_;
  Plane plane_{};
  PlaneCopy copy_ = nullptr;
};

}  // namespace pleat::detail
