// What the threads of a warp or a block do together, in sorts, selections and scatters.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cuda/codegen/launch.hpp>
#include <string>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view group_routines = R"cuda(
struct Add {
  template <class T> HELPER T operator()(T a, T b) const { if constexpr (T(0.5) != 0) return a + b; else return plus(a, b); }
};

// Gives each of `Lanes` threads all their values, combined. They are part of a warp, or a whole block.
template <int Lanes, class T, class Combine> HELPER T across_lanes(T x, Combine combine) {
  for (int distance = 1; distance < Lanes && distance < 32; distance *= 2) x = combine(x, shuffle(x, distance));
  if constexpr (Lanes > 32) x = across_lanes<Lanes / 32>(across_warps<Lanes / 32>(x), combine);
  return x;
}

// Gives each thread of a block the sum of the values of those before it.
template <int Warps, class T> HELPER T sum_before(T x) {
  T before = 0;
  for (int distance = 1; distance < 32; distance *= 2) {
    const T other = shuffle(x, distance);
    if (threadIdx.x & distance) before += other;
    x += other;
  }
  x = across_warps<Warps>(x);
  return before + across_lanes<Warps>(threadIdx.x % Warps < threadIdx.x / 32 ? x : 0, Add());
}

// The lanes of a warp that have the same label as this one.
template <int Bits> struct Peers {
  HELPER explicit Peers(unsigned label) {
#pragma unroll
    for (int bit = 0; bit < Bits; ++bit) {
      const bool is_set = label >> bit & 1;
      const unsigned others = __ballot_sync(~0u, is_set);
      lanes &= is_set ? others : ~others;
    }
  }

  HELPER int count() const { return __popc(lanes); }
  HELPER int count_before() const { return __popc(lanes & ((1u << threadIdx.x % 32) - 1)); }
  template <class T> HELPER T from_first(T x) const { return shuffle(x, (__ffs(lanes) - 1) ^ threadIdx.x % 32); }

  unsigned lanes = ~0u;
};

// The piece of a line that this block takes. Neighbouring blocks have neighbouring lines.
struct Piece {
  HELPER Piece(Index lines, Index length, Index piece_length)
      : line(rest(blockIdx.x, lines)), number(over(blockIdx.x, lines)), begin(number * piece_length),
        end(smaller(begin + piece_length, length)) {}

  Index line, number, begin, end;
};

// The first index below `end` that fails a test, where all that pass come first.
template <class Test> HELPER Index partition_point(Index end, Test test) {
  Index begin = 0;
  while (begin < end) {
    const Index middle = begin + (end - begin) / 2;
    if (test(middle)) begin = middle + 1; else end = middle;
  }
  return begin;
}
)cuda";

/// Lines that are cut into pieces, each for one block.
struct Pieces {
  /// Up to `wanted` for each line, of whole rounds.
  Pieces(int64_t its_lines, int64_t its_length, int64_t wanted, int64_t round)
      : lines(its_lines),
        length(its_length),
        piece_length(ceil_div(ceil_div(length, round), std::max<int64_t>(wanted, 1)) * round) {}

  int64_t in_line() const { return ceil_div(length, piece_length); }
  int64_t blocks() const { return lines * in_line(); }

  /// The expression that gives a block its own.
  std::string own(Launch& launch) const {
    launch.reach(2 * (length + piece_length));
    return text("Piece(", marked(lines), ", ", marked(length), ", ", marked(piece_length), ')');
  }

  int64_t lines;
  int64_t length;
  int64_t piece_length;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
