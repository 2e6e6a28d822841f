// What lies outside a padded axis.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/dims.hpp>

namespace pleat {

/// How `nn::pad` continues `a b c` to the left.
enum class PadMode {
  constant,   // 0 0 | a b c
  reflect,    // c b | a b c
  replicate,  // a a | a b c
  circular,   // b c | a b c
  symmetric,  // b a | a b c
};

namespace PLEAT_DETAIL {

/// A stretch of a padded axis along which the source's index moves evenly.
struct BorderRun {
  int64_t count;
  int64_t start;  // the source's index, or -1 for the constant
  int64_t step;
};

/// The longest run of at most `limit` that starts at `index`, which may lie outside the source's `extent`.
inline BorderRun border_run(PadMode mode, int64_t extent, int64_t index, int64_t limit) {
  const bool before = index < 0;
  if (mode == PadMode::circular) index = floor_mod(index, extent);
  if (index >= 0 && index < extent) return {std::min(limit, extent - index), index, 1};
  const int64_t count = before ? std::min(limit, -index) : limit;
  switch (mode) {
    case PadMode::reflect:
      return {count, before ? -index : 2 * extent - 2 - index, -1};
    case PadMode::symmetric:
      return {count, before ? -index - 1 : 2 * extent - 1 - index, -1};
    case PadMode::replicate:
      return {count, before ? 0 : extent - 1, 0};
    default:
      return {count, -1, 0};
  }
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
