// Copies rows so short that one shuffle of bytes moves several: the pixels of an image that is mirrored or thinned
// out, or whose channels change places.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/planes.hpp>

namespace pleat::detail {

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
  explicit Pixels(const Plane& plane)
      : plane_(plane), step_(plane.rows.steps[from_side]), bytes_(plane.rows.steps[to_side]) {}

  /// Whether shuffles are much faster than elements, even with the time that it takes to set them up.
  bool suit_shuffles() const {
    const auto [channels, steps] = plane_.columns;
    return bytes_ == channels * steps[to_side] && step_ != 0 && together() >= 3 && plane_.rows.extent >= 8 * together();
  }

  template <class T>
  static void copy(const Plane& plane, const std::byte* from, std::byte* to) {
    Pixels(plane).shuffle<T>(from, to);
  }

 private:
  using Bytes = Vector<uint8_t, picked_bytes>;

  /// From a pixel's first channel to its last.
  int64_t across() const { return (plane_.columns.extent - 1) * plane_.columns.steps[from_side]; }

  /// The pixels in one shuffle.
  int64_t together() const {
    const int64_t room = picked_bytes - std::abs(across()) - plane_.columns.steps[to_side];
    return room < 0 ? 0 : std::min(room / std::abs(step_) + 1, picked_bytes / bytes_);
  }

  template <class T>
  void shuffle(const std::byte* from, std::byte* to) const {
    const auto [channels, steps] = plane_.columns;
    const int64_t count = together();
    // A shuffle's vector begins with its first pixel, or if the pixels run backwards, ends with it.
    const int64_t start =
        step_ > 0 ? std::min<int64_t>(across(), 0) : std::max<int64_t>(across(), 0) + int64_t{sizeof(T)} - picked_bytes;
    std::array<uint8_t, picked_bytes> table{};
    uint8_t* place = table.data();
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (size_t i = 0; i < sizeof(T); ++i) *place++ = static_cast<uint8_t>(channel * steps[from_side] - start + i);
    }
    for (; place != table.data() + count * bytes_; ++place) *place = static_cast<uint8_t>(place[-bytes_] + step_);
    const auto places = std::bit_cast<Bytes>(table);

    // Neither vector may reach past the last pixel.
    const int64_t needed = 1 + ceil_div(picked_bytes, std::min(std::abs(step_), bytes_));
    const int64_t from_step = count * step_;
    const int64_t to_step = count * bytes_;
    int64_t left = plane_.rows.extent;
    Prefetcher prefetcher;
    prefetcher.refill();
    for (; left >= needed; left -= count, from += from_step, to += to_step) {
      prefetcher.step();
      write(to, pick_bytes(read<Bytes>(from + start), places));
    }
    copy_elements<T>({plane_.columns, {left, plane_.rows.steps}}, from, to);
  }

  Plane plane_;
  int64_t step_;
  int64_t bytes_;
};

}  // namespace pleat::detail
