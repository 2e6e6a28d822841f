// The launches of the stages that go by rank: sorts, and selects such as the median.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cuda/codegen/lines.hpp>
#include <pleat/cuda/codegen/sorter.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view select_routines = R"cuda(
// Which elements of a line are wanted: the one at a quantile, and for more `parts` those after it.
struct Selection {
  // Whether the result is NaN, in a line that has `numbers` other elements.
  HELPER bool is_spoilt(Index numbers) const { return numbers == 0 || (numbers < length && !skips_nans); }
  HELPER Index rank(Index numbers, Index part) const { return smaller(Index(quantile * double(numbers - 1)) + part, numbers - 1); }

  double quantile;
  bool skips_nans;
  Index length, parts;
};

template <class T, class Key> HELPER T value_of_key(Key key) {
  constexpr Key sign = Key(1) << (8 * sizeof(Key) - 1);
  if constexpr (T(0.5) == 0) return key ^ sign;
  const Key word = key >= sign ? key ^ sign : ~key;
  return sizeof(T) == 4 ? T(__int_as_float(word)) : T(__longlong_as_double(word));
}

// A group of `Lanes` takes a line, and stores nothing of it. It halves the range of keys in which a rank must lie, and
// shrinks that to the keys that occur.
template <int Lanes, class Read, class Write>
HELPER void select(Read read, Write write, Selection wanted, Index lines) {
  const Index line = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  const int lane = threadIdx.x % Lanes;
  if (line >= lines) return;
  using T = decltype(read(line, 0));
  using Key = decltype(sort_key(T()));
  const Key top = ~Key(0);
  // The count of the numbers up to `middle`, the last of their keys, and the first key after them.
  struct Halves { Index count; Key last, first; };
  const auto halve = [&](Key middle) {
    Halves own{0, 0, top};
    for (Index i = lane; i < wanted.length; i += Lanes) {
      const T x = read(line, i);
      const Key key = sort_key(x);
      if (x != x) continue;
      if (key <= middle) ++own.count, own.last = larger(own.last, key); else own.first = smaller(own.first, key);
    }
    return Halves{across_lanes<Lanes>(own.count, Add()),
                  across_lanes<Lanes>(own.last, [](Key a, Key b) { return larger(a, b); }),
                  across_lanes<Lanes>(own.first, [](Key a, Key b) { return smaller(a, b); })};
  };
  const Halves all = halve(top);
  Key low = wanted.is_spoilt(all.count) ? top : 0;
  for (Index part = 0; part < wanted.parts; ++part) {
    for (Key high = all.last; low < high;) {
      const Halves halves = halve(low + (high - low) / 2);
      if (halves.count > wanted.rank(all.count, part)) high = halves.last; else low = halves.first;
    }
    if (lane == 0) write(line, part, value_of_key<T>(low));
  }
}

// Batcher's odd-even merge sort, from the step that compares keys `Distance` apart to merge runs of `Run`.
template <int Run = 1, int Distance = 1, class Key, int Length> HELPER void sort_in_registers(Key (&keys)[Length]) {
  if constexpr (Run < Length) {
#pragma unroll
    for (int i = Distance % Run; i + Distance < Length; ++i) {
      if ((i - Distance % Run) / Distance % 2 != 0 || i / (2 * Run) != (i + Distance) / (2 * Run)) continue;
      const Key a = keys[i], b = keys[i + Distance];
      keys[i] = smaller(a, b), keys[i + Distance] = larger(a, b);
    }
    if constexpr (Distance > 1) sort_in_registers<Run, Distance / 2>(keys); else sort_in_registers<2 * Run, 2 * Run>(keys);
  }
}

// A thread takes a line that its registers hold.
template <int Length, class Read, class Write>
HELPER void select_short(Read read, Write write, Selection wanted, Index lines) {
  const Index line = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (line >= lines) return;
  using T = decltype(read(line, 0));
  using Key = decltype(sort_key(T()));
  const Key top = ~Key(0);
  Key keys[Length];
  Index numbers = 0;
#pragma unroll
  for (int i = 0; i < Length; ++i) {
    const T x = read(line, i);
    keys[i] = x == x ? sort_key(x) : top, numbers += x == x;
  }
  sort_in_registers(keys);
  for (Index part = 0; part < wanted.parts; ++part) {
    const Index rank = wanted.is_spoilt(numbers) ? Length - 1 : wanted.rank(numbers, part);
    Key key = keys[0];
#pragma unroll
    for (int i = 1; i < Length; ++i) key = i == rank ? keys[i] : key;
    write(line, part, value_of_key<T>(key));
  }
}

// A thread takes a line whose entries are sorted.
template <class Read, class Sorted, class Write>
HELPER void select_sorted(Read read, Sorted entry, Write write, Selection wanted, Index lines) {
  const Index line = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (line >= lines) return;
  const auto at = [&](Index rank) { return read(line, entry(line, rank).place); };
  const Index numbers = partition_point(wanted.length, [&](Index rank) { const auto x = at(rank); return x == x; });
  for (Index part = 0; part < wanted.parts; ++part)
    write(line, part, at(wanted.is_spoilt(numbers) ? wanted.length - 1 : wanted.rank(numbers, part)));
}
)cuda";

class RankLaunches : Lines {
 public:
  RankLaunches(Work& work, const Stage& stage) : Lines(work, stage), taps_(stage.spans[0].size()) {}

  std::vector<Launch> sort() const {
    const auto emit = [&](RoutineBuilder& builder) {
      writer(builder);
      builder.define("emit", "Index line, Index rank, E own",
                     text("    const Index i = rank - ", builder.constant(stage_.slot + 1), ";\n    if (within(i, ",
                          marked(length_), ")) write(line, i, own.place);\n"));
    };
    Sorter sorter(work_, keys());
    sorter.sort_first(work_.starts_at_first_rank(stage_) ? length_ : taps_, emit);
    return std::move(sorter.launches);
  }

  std::vector<Launch> select() const {
    const GpuTarget& target = work_.target;
    // Whether groups of `lanes` would be too few for the GPU, and take long.
    const auto are_too_small = [&](int lanes) {
      return lines_.size() * lanes < target.full_threads && taps_ > lanes * target.serial_rounds;
    };
    constexpr int largest_group = warp_size * warp_size;
    const int lanes = are_too_small(warp_size) ? largest_group : taps_ > 4 * warp_size ? warp_size : 1;

    RoutineBuilder builder(work_, summary("selects from"), sort_keys, group_routines, select_routines);
    builder.launch.reach(2 * taps_);
    const std::string wanted =
        text("Selection{__longlong_as_double(", builder.constant(stage_.slot), "), ", builder.constant(stage_.slot + 1),
             " != 0, ", marked(taps_), ", ", marked(length_), '}');
    define_read(builder);
    writer(builder);
    if (taps_ <= target.unrolled_taps)
      return {builder.call(text("select_short<", taps_, '>'), lines_.size(), "read", "write", wanted, lines_.size())};
    if (!are_too_small(largest_group)) {
      builder.launch.block_threads = std::max(builder.launch.block_threads, lanes);
      return {builder.call(text("select<", lanes, '>'), lines_.size() * lanes, "read", "write", wanted, lines_.size())};
    }
    Sorter sorter(work_, keys());
    sorter.sort();
    sorter.define_entry(builder);
    sorter.launches.push_back(
        builder.call("select_sorted", lines_.size(), "read", "entry", "write", wanted, lines_.size()));
    return std::move(sorter.launches);
  }

 private:
  void define_read(RoutineBuilder& builder) const {
    const Point at = point(builder, taps_);
    reader(builder, "read", stage_.operands[0], stage_.merges_axes() ? builder.evaluator.ungrouped(stage_, at) : at);
  }

  Keys keys() const {
    const DType type = work_.stages[stage_.operands[0].source].type;
    const auto define = [this, type](RoutineBuilder& builder) {
      define_read(builder);
      const std::string descending = stage_.kind == StageKind::sort ? builder.constant(stage_.slot) + " != 0" : "false";
      builder.define("key", "Index line, Index i",
                     text("    return sort_key(", spelling_of(type), "(read(line, i)), ", descending, ");\n"));
    };
    return {lines_.size(), taps_, 8 * size_of(type), define};
  }

  int64_t taps_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
