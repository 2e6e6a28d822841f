// Copies rows so short that one shuffle of bytes moves several: the pixels of an image that is mirrored or thinned
// out, or whose channels change places.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/kernels/copies.hpp>

namespace pleat::PLEAT_DETAIL {

// `pick_bytes` gives the bytes at `places`, from a vector as wide as one instruction takes.
#if defined(__AVX512VBMI__)
inline constexpr int picked_bytes = 64;
PLEAT_INLINE auto pick_bytes(Vector<uint8_t, 64> from, Vector<uint8_t, 64> places) {
  return _mm512_maskz_permutexvar_epi8(~__mmask64{0}, std::bit_cast<__m512i>(places), std::bit_cast<__m512i>(from));
}
#elif defined(__SSSE3__)
inline constexpr int picked_bytes = 16;
PLEAT_INLINE auto pick_bytes(Vector<uint8_t, 16> from, Vector<uint8_t, 16> places) {
  return _mm_shuffle_epi8(std::bit_cast<__m128i>(from), std::bit_cast<__m128i>(places));
}
#elif defined(__aarch64__)
inline constexpr int picked_bytes = 16;
PLEAT_INLINE auto pick_bytes(Vector<uint8_t, 16> from, Vector<uint8_t, 16> places) {
  return vqtbl1q_u8(std::bit_cast<uint8x16_t>(from), std::bit_cast<uint8x16_t>(places));
}
#else
inline constexpr int picked_bytes = 1;
PLEAT_INLINE auto pick_bytes(Vector<uint8_t, 1> from, Vector<uint8_t, 1> /*places*/) { return from; }
#endif

/// A plane whose rows are pixels. They follow one another in the destination.
class Pixels {
 public:
  explicit Pixels(const Plane& plane) : plane_(plane), step_(plane_.from.row_step), bytes_(plane_.to.row_step) {}

  /// Whether shuffles are much faster than elements, even with the time that it takes to set them up.
  bool suit_shuffles() const {
    return bytes_ == plane_.columns * plane_.to.column_step && step_ != 0 && together() >= 3 &&
           plane_.rows >= 8 * together();
  }

  template <class T>
  static void copy(const Block& block) {
    for_each_plane(block, [](const Plane& plane) { Pixels(plane).shuffle<T>(); });
  }

 private:
  using Bytes = Vector<uint8_t, picked_bytes>;

  /// The bytes from a pixel's first channel to its last.
  int64_t across() const { return (plane_.columns - 1) * plane_.from.column_step; }

  /// The pixels in one shuffle.
  int64_t together() const {
    const int64_t room = picked_bytes - std::abs(across()) - plane_.to.column_step;
    return room < 0 ? 0 : std::min(room / std::abs(step_) + 1, picked_bytes / bytes_);
  }

  template <class T>
  void shuffle() const {
    const int64_t count = together();
    // A shuffle's vector begins with its first pixel, or if the pixels run backwards, ends with it.
    const int64_t start =
        step_ > 0 ? std::min<int64_t>(across(), 0) : std::max<int64_t>(across(), 0) + int64_t{sizeof(T)} - picked_bytes;
    std::array<uint8_t, picked_bytes> table{};
    uint8_t* place = table.data();
    for (int64_t channel = 0; channel < plane_.columns; ++channel) {
      for (size_t i = 0; i < sizeof(T); ++i)
        *place++ = static_cast<uint8_t>(channel * plane_.from.column_step - start + i);
    }
    for (; place != table.data() + count * bytes_; ++place) *place = static_cast<uint8_t>(place[-bytes_] + step_);
    const auto places = std::bit_cast<Bytes>(table);

    // Neither vector may reach past the last pixel.
    const int64_t needed = 1 + ceil_div(picked_bytes, std::min(std::abs(step_), bytes_));
    const int64_t from_step = count * step_;
    const int64_t to_step = count * bytes_;
    const std::byte* from = plane_.from.data;
    std::byte* to = plane_.to.data;
    int64_t left = plane_.rows;
    Prefetcher prefetcher;
    for (; left >= needed; left -= count, from += from_step, to += to_step) {
      prefetcher.step(2);
      write(to, pick_bytes(read<Bytes>(from + start), places));
    }
    copy_each_element<T>(plane_, plane_.rows - left);
  }

  Plane plane_;
  int64_t step_;
  int64_t bytes_;
};

}  // namespace pleat::PLEAT_DETAIL
