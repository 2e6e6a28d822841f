// The launches of the stages that make whole lines.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <pleat/cuda/codegen/routine_builder.hpp>
#include <pleat/cuda/codegen/routines.hpp>
#include <string>
#include <vector>

namespace pleat::detail::gpu {

class LineLaunches {
 public:
  /// The stage is stored. A scatter has two more operands: the order that sorts its indices, and those sorted.
  static std::vector<Launch> launches(Work& work, int id) {
    const LineLaunches lines(work, work.stages[id]);
    return lines.stage_.kind == StageKind::scan   ? lines.scan()
           : lines.stage_.kind == StageKind::sort ? lines.sort()
                                                  : lines.scatter();
  }

 private:
  LineLaunches(Work& work, const Stage& stage)
      : work_(work),
        stage_(stage),
        lines_(
            Bundle::of(stage, memory_order(stage.schedule.strides), [&](int64_t axis) { return axis != stage.axis; })),
        length_(stage.extents[stage.axis]) {
    for (const int64_t axis : lines_.axes) {
      if (std::abs(stage.schedule.strides[axis]) < std::abs(stage.schedule.strides[stage.axis]))
        inner_ *= stage.extents[axis];
    }
  }

  /// Place `i` of line `line`, where lines are `length` long.
  Point point(RoutineBuilder& builder, int64_t length) const {
    Point point(stage_.rank);
    lines_.locate(builder.code, builder.index("line", lines_.size()), point);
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

  /// As on the CPU, floating-point totals run in `double`.
  std::vector<Launch> scan() const {
    const int lanes = inner_ < 8 && length_ >= warp_size / 2 ? warp_size : 1;
    const int64_t rounds = ceil_div(length_, lanes);
    const int64_t threads = lines_.size() * lanes;
    const int64_t wanted = threads >= work_.target.full_threads
                               ? 1
                               : std::min({4 * work_.target.full_threads / threads, rounds / work_.target.serial_rounds,
                                           int64_t{128} * lanes});
    const int64_t piece_length = ceil_div(rounds, std::max<int64_t>(wanted, 1)) * lanes;
    const int64_t pieces = ceil_div(length_, piece_length);
    const int totals = pieces > 1 ? work_.temporaries.add(lines_.size() * pieces * 8) : 0;

    const std::string total = is_floating(stage_.type) ? "double" : "unsigned long long";
    const bool multiplies = stage_.kernel->combine->tokens[0].name == std::string_view("prod");
    std::vector<Launch> launches;
    for (const bool writes : {false, true}) {
      if (!writes && pieces == 1) continue;
      RoutineBuilder builder(work_, scan_routine);
      builder.launch.summary = summary(writes ? "scans" : "totals the pieces of");
      reader(builder, "read", stage_.operands[0], point(builder, length_));
      if (writes) writer(builder);
      launches.push_back(builder.call(text("scan<", lanes, ", ", std::boolalpha, multiplies, ", ", writes, '>'),
                                      threads * pieces, "read", writes ? "write" : "nullptr",
                                      '(' + total + "*)" + (pieces > 1 ? builder.scratch(totals) : "nullptr"),
                                      lines_.size(), length_, pieces, piece_length));
    }
    return launches;
  }

  /// Runs are sorted in shared memory, and then merged in pairs until one is left.
  std::vector<Launch> sort() const {
    const int64_t length = stage_.spans[0].size();
    const int64_t count = lines_.size() * length;
    const int64_t size = work_.target.sorted_in_block;
    const int64_t first_run = std::min<int64_t>(std::bit_ceil<uint64_t>(length), size);
    const bool wide_keys = size_of(work_.stages[stage_.operands[0].source].type) == 8;
    const bool wide_places = length > work_.target.narrow_indices / 2;
    const std::string entry = text("Entry<", wide_keys ? "int64" : "int", ", ", wide_places ? "int64" : "int", '>');
    const int64_t entry_bytes = wide_keys || wide_places ? 16 : 8;

    std::vector<Launch> launches;
    std::array<int, 2> buffers{};
    for (int64_t run = first_run, step = 0; run < 2 * length || step == 0; run *= 2, ++step) {
      RoutineBuilder builder(work_, sort_routine);
      builder.launch.reach(2 * count + size);
      std::string emit;
      if (run >= length) {
        writer(builder);
        const std::string rank = "rank - " + builder.constant(stage_.slot + 1);
        emit = text("if (within(", rank, ", ", marked(length_), ")) write(line, ", rank, ", entry.place)");
      } else {
        if (step < 2) buffers[step] = work_.temporaries.add(count * entry_bytes);
        emit = text("((", entry, "*)", builder.scratch(buffers[step % 2]), ")[line * ", marked(length),
                    " + rank] = entry");
      }
      builder.launch.body +=
          text("  const auto emit = [=](Index line, Index rank, ", entry, " entry) { ", emit, "; };\n");
      builder.launch.summary = summary("sorts") + text(" in runs of ", run);
      if (step > 0) {
        launches.push_back(builder.call("merge_runs", count,
                                        '(' + entry + "*)" + builder.scratch(buffers[1 - step % 2]), "emit", count,
                                        length, run / 2));
        continue;
      }
      reader(builder, "read", stage_.operands[0], point(builder, length));
      builder.launch.shared_bytes = size * entry_bytes;
      const int64_t blocks = ceil_div(lines_.size() * ceil_div(length, run) * run, size);
      launches.push_back(builder.call(text("sort_runs<", entry, ", ", size, ", ", run, '>'),
                                      blocks * builder.launch.block_threads, "read", "emit",
                                      builder.constant(stage_.slot) + " != 0", lines_.size(), length));
    }
    return launches;
  }

  std::vector<Launch> scatter() const {
    const int64_t updates = stage_.spans[1].size();
    const bool adds = stage_.kernel->combine != nullptr;
    const int lanes = adds && inner_ < 8 && updates >= work_.target.serial_rounds * length_ ? warp_size : 1;
    RoutineBuilder builder(work_, scatter_routine);
    builder.launch.summary = summary("scatters");
    reader(builder, "base", stage_.operands[0], point(builder, length_));
    Point update = point(builder, updates);
    reader(builder, "target", stage_.operands[4], update);
    update[stage_.axis] = builder.code.from_value(builder.evaluator.read(stage_.operands[3], {update})[0], updates);
    reader(builder, "update", stage_.operands[2], update);
    writer(builder);
    return {builder.call(text("scatter<", lanes, ", ", std::boolalpha, adds, '>'), stage_.size() * lanes, "base",
                         "target", "update", "write", stage_.size(), length_, inner_, updates)};
  }

  Work& work_;
  const Stage& stage_;
  Bundle lines_;
  int64_t length_;
  int64_t inner_ = 1;  // how many lines lie between a line's neighbouring elements
};

}  // namespace pleat::detail::gpu
