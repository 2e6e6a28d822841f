// A thread group: the threads that share a reduction.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <pleat/cuda/codegen/formulas.hpp>
#include <pleat/cuda/schedule/tiling.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr int warp_size = 32;

/// The threads that make one tile of outputs together, and the tile that each takes of what they share out.
struct ThreadGroup {
  int lanes = 1;
  int64_t width = 1;
  int64_t height = 1;
  bool flat = false;

  /// Up to this many points are unrolled in each thread, so that a row stays in registers between its reductions.
  static constexpr int64_t row_registers = 32;

  /// The threads that share `length` points: enough that each has a vector of them, up to a warp, and more only for
  /// what their registers cannot hold.
  static int lanes_for(int64_t length) {
    const int64_t wanted = std::max(std::min<int64_t>(ceil_div(length, 4), warp_size), ceil_div(length, row_registers));
    return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(wanted, length > 1 << 14 ? 256 : 512)));
  }

  Tiling tiled(Tiling tiling) const {
    if (tiling.runs.empty()) return tiling;
    tiling.pattern = flat ? Tiling::Pattern::flat : Tiling::Pattern::rows;
    tiling.runs.back().tile = flat ? width : std::min(width, tiling.runs.back().extent);
    if (const auto run = tiling.runs.rbegin() + 1; run != tiling.runs.rend()) run->tile = std::min(height, run->extent);
    return tiling;
  }

  /// A butterfly in a fixed order, which leaves the result in every lane.
  Id merged(Memory& code, Id total, const Trace& merge, const auto& wanted) const {
    const Type type = code[total].type;
    const auto butterfly = [&](int count) {
      for (int distance = count / 2; distance > 0; distance /= 2) {
        const Id other = code.formula(type, "shuffle(#, " + std::to_string(distance) + ')', {total});
        total = play(code, merge, {other, total}, wanted);
      }
    };
    butterfly(std::min(lanes, warp_size));
    if (const int warps = lanes / warp_size; warps > 1) {
      total = code.formula(type, "across_warps<" + std::to_string(warps) + ">(#)", {total});
      butterfly(warps);
    }
    return total;
  }
};

}  // namespace pleat::PLEAT_DETAIL::gpu
