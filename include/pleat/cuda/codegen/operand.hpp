// An operand of a matrix product, and the generated function that reads it into the panels of panel_routine.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cuda/codegen/routine_builder.hpp>
#include <pleat/cuda/codegen/words.hpp>
#include <pleat/cuda/schedule/estimate.hpp>
#include <string>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

/// Whether panels of this type are multiplied by the tensor cores.
constexpr bool is_for_tensor_cores(DType type) { return size_of(type) == 2; }

struct Panel {
  /// The elements that a thread reads at a time.
  int run() const { return is_for_tensor_cores(type) ? 8 : 4; }
  int64_t bytes() const {
    return (side * depth + run() * (is_for_tensor_cores(type) && along_depth ? side : depth)) * size_of(type);
  }

  DType type;
  int64_t side;
  int64_t depth;
  bool along_depth = true;  // the direction of the runs
};

/// The bundles are of the axes that `access` has steps for.
struct Operand {
  /// Whether all its elements are known to be ones that a 16-bit `type` holds.
  bool is_rounded(Work& work, DType type) const {
    Memory code(work, max_elements);
    Evaluator evaluator(work, code);
    const Point point = point_at(code, code.variable("batch", batch.size()), code.variable("side", side.size()),
                                 code.variable("depth", depth.size()));
    return code.is_rounded(elements_at(code, evaluator, {point})[0], type);
  }

  /// The panel with its runs in the direction in which they are read the fastest.
  Panel oriented(Work& work, Panel panel) const {
    Panel across = panel;
    across.along_depth = !panel.along_depth;
    const Cost own = cost_of_reading(work, panel);
    const Cost other = cost_of_reading(work, across);
    return std::pair(own.throughput, own.latency) < std::pair(other.throughput, other.latency) ? panel : across;
  }

  /// What it costs a warp to read a run in each thread.
  Cost cost_of_reading(Work& work, const Panel& panel) const {
    Memory code(work, max_elements);
    Evaluator evaluator(work, code);
    const Index thread{code.add({Kind::group, Type::index}, {0, warp_size})};
    const int64_t runs = (panel.along_depth ? panel.depth : 64) / panel.run();
    auto [line, place] = code.divide(thread, runs);
    // The warp may be anywhere. The first may have nothing to read but padding.
    const auto anywhere = [&](const char* name, Index index, int64_t step, int64_t extent) {
      return code.sum(index, code.variable(name, std::max<int64_t>(extent / step, 1)), step);
    };
    line = anywhere("lines", line, warp_size / runs, (panel.along_depth ? side : depth).size());
    place = anywhere("runs", place, runs, (panel.along_depth ? depth : side).size() / panel.run());
    const Ids values =
        run_at(code, evaluator, panel, {}, panel.along_depth ? line : place, panel.along_depth ? place : line);
    return Estimate::of(code, Listing(code, values), 1, warp_size);
  }

  /// Defines the function that reads a run. It is called for whole panels, and for `least_panels` along the depth.
  /// Each function names its side differently, because one that has been printed cannot share its loads.
  void define(RoutineBuilder& builder, const char* name, const char* side_name, const Panel& panel,
              int64_t least_panels = 1) const {
    const int64_t sides = round_up(side.size(), panel.side);
    const int64_t depths = std::max(round_up(depth.size(), panel.depth), least_panels * panel.depth);
    const Index matrix = builder.index("batch", batch.size());
    const Index i = builder.index(side_name, panel.along_depth ? sides : sides / panel.run());
    const Index k = builder.index("depth", panel.along_depth ? depths / panel.run() : depths);
    builder.reader(name, text("Index batch, Index ", side_name, ", Index depth"),
                   is_for_tensor_cores(panel.type) ? DType::int32 : panel.type,
                   run_at(builder.code, builder.evaluator, panel, matrix, i, k));
  }

  Access access;
  Bundle batch;
  Bundle side;
  Bundle depth;
  /// If its elements are products `x * c` of which only `x` is read, the number of the constant `c`.
  std::optional<int> omitted_scale{};

 private:
  Point point_at(Memory& code, Index matrix, Index i, Index k) const {
    Point point(access.steps.size());
    batch.locate(code, matrix, point);
    side.locate(code, i, point);
    depth.locate(code, k, point);
    return point;
  }

  Ids elements_at(Memory& code, Evaluator& evaluator, const Points& points) const {
    Ids values = evaluator.read(access, points);
    for (Id& value : values) value = omitted_scale ? code[value].operands[0] : value;
    return values;
  }

  /// The index in the direction of the run counts runs. Past the end of the depth, the elements are zero.
  Ids run_at(Memory& code, Evaluator& evaluator, const Panel& panel, Index matrix, Index i, Index k) const {
    Index& moving = panel.along_depth ? k : i;
    moving = code.sum({}, moving, panel.run());
    Points points;
    Ids wanted;
    for (; std::ssize(points) < panel.run(); ++moving.offset) {
      points.push_back(point_at(code, matrix, i, k));
      wanted.push_back(code.within(k, depth.size()));
    }
    Ids values = elements_at(code, evaluator, points);
    for (size_t n = 0; n < values.size(); ++n) values[n] = code.select(wanted[n], values[n], code.zero(panel.type));
    return is_for_tensor_cores(panel.type) ? Words::of(code, values, panel.type) : values;
  }
};

}  // namespace pleat::PLEAT_DETAIL::gpu
