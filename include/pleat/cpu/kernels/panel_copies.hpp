// The copies into and out of a panel.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/copy.hpp>
#include <pleat/cpu/kernels/panels.hpp>

namespace pleat::PLEAT_DETAIL {

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE void Panel::pack(int64_t first, int64_t lines, Range places) {
  const std::byte* const from = start(first, places);
  const Loop<2> along{places.size(), {std::abs(step_), int64_t{width_} * size_}};
  const std::array extents{lines, places.size()};
  if (extents == extents_ && from == copied_.inputs[0].data) return;
  if (std::exchange(extents_, extents) != extents) {
    copy_ = Copier({along, {lines, {line_step_, size_}}}, size_).as_one_call(copied_);
    if (lines < width_) fill_ = Copier({along, {width_, {0, size_}}}, size_).as_one_call(filled_);
  }
  copied_.inputs[0].data = filled_.inputs[0].data = from;
  copied_.output = filled_.output = buffer_.data();
  if (lines < width_) fill_(filled_);
  copy_(copied_);
}

PLEAT_ENGINE void Panel::unpack(int64_t first, int64_t lines, Range places) {
  if (const std::array extents{lines, places.size()}; std::exchange(extents_, extents) != extents) {
    const Loop<2> along{places.size(), {int64_t{width_} * size_, std::abs(step_)}};
    copy_ = Copier({along, {lines, {size_, line_step_}}}, size_).as_one_call(copied_);
  }
  copied_.inputs[0].data = buffer_.data();
  copied_.output = start(first, places);
  copy_(copied_);
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
