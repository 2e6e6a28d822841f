// The launches of a scatter of many updates. Its results must repeat, so only integers meet in atomic operations.
//
//   a sum into few outputs   each block makes a histogram of its piece, and the outputs add those up
//   another sum of integers  atomic sums
//   any other merge          the updates are sorted by their targets, and each output merges its own in order
//   no merge                 an atomic maximum finds each output's last update
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <pleat/cuda/codegen/lines.hpp>
#include <pleat/cuda/codegen/scatter_routines.hpp>
#include <pleat/cuda/codegen/sorter.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class ScatterLaunches : Lines {
 public:
  ScatterLaunches(Work& work, const Stage& stage)
      : Lines(work, stage),
        updates_(stage.spans[1].size()),
        total_type_(Memory::widened(stage.type)),
        index_lines_(
            Bundle::of(stage, lines_.axes, [&](int64_t axis) { return stage.operands[1].moves_along(axis); })) {}

  std::vector<Launch> scatter() const {
    if (stage_.kernel->combine == nullptr) return put();
    if (!adds()) return merge_sorted();
    const bool has_few_outputs = length_ <= std::min(work_.target.histogram_bins, updates_);
    if (has_few_outputs && updates_ >= 2 * work_.target.serial_rounds && may_share_lines()) return histogram();
    return is_floating(stage_.type) ? merge_sorted() : add_atomically();
  }

 private:
  bool adds() const { return std::string_view(stage_.kernel->combine->tokens[0].name) == op::Add::name; }
  /// Threads that share a line read far apart if other lines lie between, which only pays if the GPU is not full.
  bool may_share_lines() const { return inner_ < 8 || stage_.size() < work_.target.full_threads; }
  int64_t distinct_outputs() const { return index_lines_.size() * length_; }
  DType place_type() const { return updates_ > work_.target.narrow_indices ? DType::int64 : DType::int32; }
  int target_bits() const { return static_cast<int>(std::bit_width<uint64_t>(std::max<int64_t>(length_ - 1, 1))); }

  std::vector<Launch> histogram() const {
    RoutineBuilder builder = start("makes histograms of");
    const int threads = builder.launch.block_threads;
    const int warps = threads / warp_size;
    // A piece has enough updates to be worth clearing and adding up its bins.
    const int64_t wanted = std::min(4 * work_.target.full_threads / (threads * lines_.size()),
                                    updates_ / std::max(warps * length_, threads * work_.target.serial_rounds / 8));
    const Pieces pieces(lines_.size(), updates_, wanted, threads);
    const int totals = work_.temporaries.add(pieces.in_line() * stage_.size() * size_of(total_type_));
    builder.launch.shared_bytes = warps * size_of(total_type_) << target_bits();
    builder.launch.reach(pieces.in_line() * stage_.size());
    define_target(builder, "target", lines_);
    define_update(builder);
    return {builder.call(text("histogram<", target_bits(), ", ", warps, '>'), pieces.blocks() * threads, "target",
                         "update", pointer(builder, totals, total_type_), numbering(builder, lines_, length_),
                         pieces.own(builder.launch)),
            add_totals(totals, pieces.in_line())};
  }

  std::vector<Launch> add_atomically() const {
    const int totals = work_.temporaries.add(stage_.size() * size_of(total_type_));
    RoutineBuilder builder = start("atomically adds");
    define_target(builder, "target", lines_);
    define_update(builder);
    return {clear(totals, total_type_, stage_.size()),
            builder.call("add_atomically", lines_.size() * updates_, "target", "update",
                         pointer(builder, totals, total_type_), numbering(builder, lines_, length_),
                         numbering(builder, lines_, updates_)),
            add_totals(totals, 1)};
  }

  std::vector<Launch> merge_sorted() const {
    Sorter sorter(work_, {index_lines_.size(), updates_, target_bits(),
                          [&](RoutineBuilder& builder) { define_target(builder, "key", index_lines_); }});
    sorter.sort();
    std::vector<Launch> launches = std::move(sorter.launches);

    const int ends = work_.temporaries.add(distinct_outputs() * size_of(place_type()));
    RoutineBuilder find = start("finds the ends of the updates of");
    sorter.define_entry(find);
    launches.push_back(find.call("find_ends", distinct_outputs(), "entry", pointer(find, ends, place_type()),
                                 numbering(find, index_lines_, length_), updates_));

    const int lanes = may_share_lines() && updates_ >= work_.target.serial_rounds * length_ ? warp_size : 1;
    RoutineBuilder merge = start("scatters");
    define_lookups(merge);
    define_merge(merge);
    sorter.define_entry(merge);
    launches.push_back(merge.call(text("merge_sorted<", lanes, '>'), stage_.size() * lanes, "base", "update", "merge",
                                  "index_line", "entry", pointer(merge, ends, place_type()), "write",
                                  numbering(merge, lines_, length_), numbering(merge, index_lines_, length_)));
    return launches;
  }

  std::vector<Launch> put() const {
    const int lasts = work_.temporaries.add(distinct_outputs() * size_of(place_type()));
    RoutineBuilder find = start("finds the last updates of");
    define_target(find, "target", index_lines_);
    RoutineBuilder put = start("scatters");
    define_lookups(put);
    return {clear(lasts, place_type(), distinct_outputs()),
            find.call("find_last", index_lines_.size() * updates_, "target", pointer(find, lasts, place_type()),
                      numbering(find, index_lines_, length_), numbering(find, index_lines_, updates_)),
            put.call("put_last", stage_.size(), "base", "update", "index_line", pointer(put, lasts, place_type()),
                     "write", numbering(put, lines_, length_), numbering(put, index_lines_, length_))};
  }

  Launch clear(int buffer, DType type, int64_t count) const {
    RoutineBuilder builder = start("clears the totals of");
    return builder.call("clear", count, pointer(builder, buffer, type), count);
  }

  Launch add_totals(int totals, int64_t pieces) const {
    const int lanes = pieces >= work_.target.serial_rounds ? warp_size : 1;
    RoutineBuilder builder = start("adds the totals of");
    builder.launch.reach(pieces * stage_.size());
    define_outputs(builder);
    return builder.call(text("add_totals<", lanes, '>'), stage_.size() * lanes, "base",
                        pointer(builder, totals, total_type_), "write", numbering(builder, lines_, length_), pieces);
  }

  RoutineBuilder start(const char* what) const {
    return {work_, summary(what), sort_keys, group_routines, scatter_routines};
  }

  static std::string pointer(RoutineBuilder& builder, int buffer, DType type) {
    return text('(', spelling_of(type), "*)", builder.scratch(buffer));
  }

  std::string numbering(RoutineBuilder& builder, const Bundle& lines, int64_t length) const {
    builder.launch.reach(2 * lines.size() * length);
    return text("Numbering{", marked(lines.size() * length), ", ", marked(length), ", ", marked(inner_of(lines)), '}');
  }

  void define_outputs(RoutineBuilder& builder) const {
    reader(builder, "base", stage_.operands[0], point(builder, length_));
    writer(builder);
  }

  void define_update(RoutineBuilder& builder) const {
    reader(builder, "update", stage_.operands[2], point(builder, updates_));
  }

  void define_merge(RoutineBuilder& builder) const {
    const Kernel& merge = *stage_.kernel->combine;
    const auto operand = [&](const char* name) {
      return builder.code.name(register_type(merge.result), text(name, merge.result == DType::boolean ? " != 0" : ""));
    };
    const std::string type = spelling_of(total_type_);
    builder.maker("merge", text(type, " a, ", type, " b"), type + '(',
                  {play(builder.code, work_.trace(merge, 0), {operand("a"), operand("b")}, [] { return nowhere; })},
                  ")");
  }

  void define_target(RoutineBuilder& builder, const char* name, const Bundle& lines) const {
    const Id index = builder.evaluator.read(stage_.operands[1], {point(builder, lines, updates_)})[0];
    builder.index_maker(name, "Index line, Index i", builder.code.from_value(index, length_));
  }

  /// What outputs need that look their updates up.
  void define_lookups(RoutineBuilder& builder) const {
    define_outputs(builder);
    define_update(builder);
    const Point at = point(builder, length_);
    Index number;
    for (const int64_t axis : index_lines_.axes) number = builder.code.sum(at[axis], number, stage_.extents[axis]);
    builder.index_maker("index_line", "Index line", number);
  }

  int64_t updates_;  // of each line
  DType total_type_;
  Bundle index_lines_;  // along the other axes, the lines share their targets
};

}  // namespace pleat::PLEAT_DETAIL::gpu
