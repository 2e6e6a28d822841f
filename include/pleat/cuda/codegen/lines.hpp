// What the launches of all stages that make whole lines have in common: lines are numbered, and their routines read and
// write place `i` of line `line`.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <pleat/cuda/codegen/routine_builder.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL::gpu {

class Lines {
 protected:
  Lines(Work& work, const Stage& stage)
      : work_(work),
        stage_(stage),
        lines_(
            Bundle::of(stage, memory_order(stage.schedule.strides), [&](int64_t axis) { return axis != stage.axis; })),
        length_(stage.extents[stage.axis]),
        inner_(inner_of(lines_)) {}

  /// How many of `lines` lie between a line's neighbouring elements.
  int64_t inner_of(const Bundle& lines) const {
    const Dims& strides = stage_.schedule.strides;
    const auto is_inner = [&](int64_t axis) { return std::abs(strides[axis]) < std::abs(strides[stage_.axis]); };
    return Bundle::of(stage_, lines.axes, is_inner).size();
  }

  /// Place `i` of line `line`, where lines are `length` long.
  Point point(RoutineBuilder& builder, int64_t length) const { return point(builder, lines_, length); }

  Point point(RoutineBuilder& builder, const Bundle& lines, int64_t length) const {
    Point point(stage_.rank);
    lines.locate(builder.code, builder.index("line", lines.size()), point);
    point[stage_.axis] = builder.index("i", length);
    return point;
  }

  void reader(RoutineBuilder& builder, const char* name, const Access& operand, const Point& at) const {
    builder.reader(name, "Index line, Index i", work_.stages[operand.source].type,
                   builder.evaluator.read(operand, {at}));
  }

  void writer(RoutineBuilder& builder) const {
    const std::string type = spelling_of(Memory::widened(stage_.type));
    const Id value =
        builder.code.name(register_type(stage_.type), stage_.type == DType::boolean ? "value != 0" : "value");
    builder.writer("write", "Index line, Index i, " + type + " value",
                   store_at(builder.code, stage_, {{point(builder, length_), always}}, {value}));
  }

  std::string summary(const char* what) const {
    return text(what, ' ', lines_.size(), " lines of ", stage_.spans.back().size());
  }

  Work& work_;
  const Stage& stage_;
  Bundle lines_;
  int64_t length_;
  int64_t inner_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
