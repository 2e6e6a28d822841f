// `rearrange`: splits axes, permutes the parts, and merges them again.
#pragma once

#include <cstdint>
#include <pleat/core/layout.hpp>
#include <pleat/core/name.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/pattern.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

template <Name Part>
struct PartExtent {
  int64_t value;
};

/// The extent of each of the pattern's parts. Those that are not given are -1 in `extents`.
inline Dims part_extents(const PatternSide& from, Dims extents, DimsRef shape) {
  for (int axis = 0, first = 0; axis < length(shape); ++axis) {
    int count = 0;
    while (first + count < from.size && from.parts[first + count].axis == axis) ++count;
    const Dims own = infer_extent("rearrange", extents.from(first).first(count), shape[axis], shape);
    for (const int64_t extent : own) extents[first++] = extent;
  }
  return extents;
}

}  // namespace PLEAT_DETAIL

/// The extent of one of a pattern's names: `axis<"p">(16)`.
template <detail::Name Part>
detail::PartExtent<Part> axis(detail::Integer extent) {
  if (extent.value < 0)
    detail::fail("rearrange: the extent of ", Part.view(), " must not be negative, but is ", extent.value);
  return {extent};
}

/// Moves axes by a pattern, as einops does, lazily: `rearrange<"b (h p) -> b p h">(x, axis<"p">(16))`.
template <detail::Name Text, Expression E, detail::Name... Parts>
auto rearrange(const E& x, detail::PartExtent<Parts>... given) {
  using detail::Pattern;
  static constexpr Pattern pattern(Text.view(), E::rank, {Parts.view()...});
  static_assert(pattern.fault != Pattern::syntax,
                "pleat: a pattern has names, 1, ... and unnested parentheses on both sides of one ->");
  static_assert(pattern.fault != Pattern::rank,
                "pleat: the left side of a pattern needs one entry for each of the tensor's axes");
  static_assert(pattern.fault != Pattern::names, "pleat: each name must appear once on each side of a pattern");
  static_assert(pattern.fault != Pattern::unknown_size, "pleat: axis<...> names something that is not in the pattern");
  static_assert(pattern.fault != Pattern::missing_size,
                "pleat: to split an axis, give the extents of all its parts but one with axis<...>");
  static_assert(pattern.fault != Pattern::too_many_parts, "pleat: a pattern can have at most 12 names");
  if constexpr (pattern.fault == Pattern::none) {
    constexpr int count = pattern.from.size;
    detail::Dims extents(count, -1);
    ((extents[pattern.from.find(Parts.view())] = given.value), ...);
    extents = detail::part_extents(pattern.from, extents, x.shape());
    Shape<count> order;
    auto shape = detail::uniform_shape<pattern.to.rank>(1);
    for (int i = 0; i < count; ++i) {
      const auto& part = pattern.to.parts[i];
      order[i] = pattern.from.find(part.name, part.copy);
      shape[part.axis] *= extents[order[i]];
    }
    return detail::reshaped(detail::reshaped(x, detail::to_shape<count>(extents)).permute(order), shape);
  } else {
    return x;
  }
}

}  // namespace pleat
