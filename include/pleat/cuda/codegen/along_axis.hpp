// The launches of the stages that make whole lines.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <pleat/cuda/codegen/lines.hpp>
#include <pleat/cuda/codegen/reducers.hpp>
#include <pleat/cuda/codegen/routines.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class LineLaunches : Lines {
 public:
  /// The stage is stored. A scatter has two more operands: the order that sorts its indices, and those sorted.
  static std::vector<Launch> launches(Work& work, int id) {
    const Stage& stage = work.stages[id];
    switch (stage.kind) {
      case StageKind::scan:
        return ReducerLaunches(work, stage).scan();
      case StageKind::aggregate:
        return ReducerLaunches(work, stage).aggregate();
      case StageKind::select:
        return LineLaunches(work, stage).select();
      case StageKind::sort:
        return LineLaunches(work, stage).sort();
      default:
        return LineLaunches(work, stage).scatter();
    }
  }

 private:
  LineLaunches(Work& work, const Stage& stage) : Lines(work, stage) {}

  std::vector<Launch> select() const {
    const int64_t taps = stage_.spans[0].size();
    const bool few =
        lines_.size() * warp_size < work_.target.full_threads && taps > warp_size * work_.target.serial_rounds;
    const int lanes = few ? warp_size * warp_size : taps > 4 * warp_size ? warp_size : 1;
    RoutineBuilder builder(work_, sort_routine);
    builder.launch.summary = summary("selects from");
    builder.launch.block_threads = std::max(builder.launch.block_threads, lanes);
    reader(builder, "read", stage_.operands[0], builder.evaluator.ungrouped(stage_, point(builder, taps)));
    writer(builder);
    return {builder.call(text("select<", lanes, '>'), lines_.size() * lanes, "read", "write",
                         "__longlong_as_double(" + builder.constant(stage_.slot) + ')',
                         builder.constant(stage_.slot + 1) + " != 0", lines_.size(), taps, length_)};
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
};

}  // namespace pleat::PLEAT_DETAIL::gpu
