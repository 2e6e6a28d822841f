// The parts of kernels that are the same for all operands: scans, sorts, scatters and matrix products.
#pragma once

#include <string_view>

namespace pleat::detail::gpu {

inline constexpr std::string_view scan_routine = R"cuda(
// A team of `Lanes` takes one of the `pieces` of a line. A first launch leaves only each piece's total.
template <int Lanes, bool Multiplies, bool Writes, class Total, class Read, class Write>
HELPER void scan(Read read, Write write, Total* totals, Index lines, Index length, Index pieces, Index piece_length) {
  const auto combine = [](Total a, Total b) { return Multiplies ? a * b : a + b; };
  const Index team = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  const int lane = threadIdx.x % Lanes;
  if (team >= lines * pieces) return;
  const Index line = team % lines;
  const Index piece = team / lines;
  const Index end = smaller(length, (piece + 1) * piece_length);

  Total total = Multiplies;
  if constexpr (Writes) {
    for (Index i = lane; i < piece; i += Lanes) total = combine(total, totals[i * lines + line]);
  } else {
#pragma unroll 8
    for (Index i = piece * piece_length + lane; i < end; i += Lanes) total = combine(total, Total(read(line, i)));
  }
  for (int distance = 1; distance < Lanes; distance *= 2) total = combine(total, shuffle(total, distance));

  if constexpr (Writes) {
#pragma unroll 4
    for (Index start = piece * piece_length; start < end; start += Lanes) {
      const Index i = start + lane;
      Total so_far = i < end ? Total(read(line, i)) : Total(Multiplies);
      Total all = so_far;
      for (int distance = 1; distance < Lanes; distance *= 2) {
        const Total others = shuffle(all, distance);
        if (lane & distance) so_far = combine(others, so_far);
        all = combine(all, others);
      }
      if (i < end) write(line, i, combine(total, so_far));
      total = combine(total, all);
    }
  } else if (lane == 0) {
    totals[team] = total;
  }
}
)cuda";

inline constexpr std::string_view sort_routine = R"cuda(
// Integers that order as the values do, with the two zeros as one and NaN last.
template <class T> HELPER T sort_key(T x) { return x; }
HELPER int sort_key(float x) {
  const int word = __float_as_int(x + 0.0f);
  return x != x ? 0x7fffffff : word < 0 ? word ^ 0x7fffffff : word;
}
HELPER int64 sort_key(double x) {
  const int64 word = __double_as_longlong(x + 0.0);
  return x != x ? 0x7fffffffffffffff : word < 0 ? word ^ 0x7fffffffffffffff : word;
}

// With its place, no entry equals another, and so any sort is stable.
template <class Key, class Place> struct alignas(sizeof(Key) + sizeof(Place) > 8 ? 16 : 8) Entry {
  Key key;
  Place place;
  HELPER bool operator<(Entry other) const { return key < other.key || (key == other.key && place < other.place); }
};

// Cuts lines into runs of `Run`, and sorts `Size` entries of them in each block, by a bitonic network.
// `emit(line, rank, entry)` gets each entry with its new place.
template <class E, int Size, int Run, class Read, class Emit>
HELPER void sort_runs(Read read, Emit emit, bool descending, Index lines, Index length) {
  __shared__ E entries[Size];
  const Index runs = (length + Run - 1) / Run;
  const auto line_of = [&](int slot) { return (Index(blockIdx.x) * (Size / Run) + slot / Run) / runs; };
  const auto place_of = [&](int slot) { return (Index(blockIdx.x) * (Size / Run) + slot / Run) % runs * Run + slot % Run; };
  const auto is_real = [&](int slot) { return line_of(slot) < lines && place_of(slot) < length; };

  for (int slot = threadIdx.x; slot < Size; slot += blockDim.x) {
    E entry{decltype(E::key)(bits(decltype(E::key)(-1)) >> 1), decltype(E::place)(place_of(slot))};
    if (is_real(slot)) entry.key = sort_key(read(line_of(slot), place_of(slot))) ^ -int(descending);
    entries[slot] = entry;
  }
  for (int sorted = 1; sorted < Run; sorted *= 2) {
    for (int distance = sorted; distance > 0; distance /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < Size / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1));
        const int high = distance == sorted ? low ^ (2 * distance - 1) : low + distance;
        const E a = entries[low];
        const E b = entries[high];
        if (b < a) entries[low] = b, entries[high] = a;
      }
    }
  }
  __syncthreads();
  for (int slot = threadIdx.x; slot < Size; slot += blockDim.x) {
    if (is_real(slot)) emit(line_of(slot), place_of(slot), entries[slot]);
  }
}

// Merges pairs of sorted runs. Each entry finds its own rank in the other run.
template <class E, class Emit>
HELPER void merge_runs(const E* entries, Emit emit, Index count, Index length, Index run) {
  const Index thread = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (thread >= count) return;
  const Index place = thread % length;
  const E* line = entries + (thread - place);
  const E entry = line[place];
  const Index other = smaller((place / run ^ 1) * run, length);
  Index low = other;
  for (Index high = smaller(other + run, length); low < high;) {
    const Index middle = low + (high - low) / 2;
    if (line[middle] < entry) low = middle + 1; else high = middle;
  }
  emit(thread / length, place / (2 * run) * (2 * run) + place % run + (low - other), entry);
}
)cuda";

inline constexpr std::string_view scatter_routine = R"cuda(
// A team of `Lanes` makes one output. It finds its updates among those of its line, which are sorted by their targets.
template <int Lanes, bool Adds, class Base, class Target, class Update, class Write>
HELPER void scatter(Base base, Target target, Update update, Write write, Index outputs, Index length, Index inner,
                    Index updates) {
  const Index output = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  if (output >= outputs) return;
  const Index line = output / inner / length * inner + output % inner;
  const Index i = output / inner % length;
  const auto first_past = [&](Index place) {
    Index low = 0;
    for (Index high = updates; low < high;) {
      const Index middle = low + (high - low) / 2;
      if (target(line, middle) <= place) low = middle + 1; else high = middle;
    }
    return low;
  };
  const Index end = first_past(i);
  const int lane = threadIdx.x % Lanes;
  using T = decltype(base(line, i));
  T value = lane == 0 ? base(line, i) : T(0);
  if constexpr (Adds) {
    const auto add = [](T a, T b) { if constexpr (T(0.5) != 0) return a + b; else return plus(a, b); };
#pragma unroll 4
    for (Index k = first_past(i - 1) + lane; k < end; k += Lanes) value = add(value, update(line, k));
    for (int distance = 1; distance < Lanes; distance *= 2) value = add(value, shuffle(value, distance));
  } else if (end > 0 && target(line, end - 1) == i) {
    value = update(line, end - 1);
  }
  if (lane == 0) write(line, i, value);
}
)cuda";

inline constexpr std::string_view product_routine = R"cuda(
// One operand's share of a block's tile. It is read in fours: along the depth, or else along its own side.
template <class T, int Side, bool AlongDepth, int Depth, int Threads> struct Panel {
  static constexpr int fours = Side * Depth / 4 / Threads;
  static constexpr int across = (AlongDepth ? Depth : Side) / 4;
  using Shared = Pack<T, 4>[Depth][Side / 4 + 1];

  template <class Read> HELPER void fetch(Read read, Index batch, Index side, Index depth) {
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const int four = threadIdx.x % across;
      const int other = threadIdx.x / across + i * (Threads / across);
      held[i] = AlongDepth ? read(batch, side + other, over(depth, 4) + four) : read(batch, over(side, 4) + four, depth + other);
    }
  }

  HELPER void publish(Shared& shared) const {
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const int four = threadIdx.x % across;
      const int other = threadIdx.x / across + i * (Threads / across);
      if constexpr (AlongDepth) {
#pragma unroll
        for (int k = 0; k < 4; ++k) shared[4 * four + k][other / 4].at[other % 4] = held[i].at[k];
      } else {
        shared[other][four] = held[i];
      }
    }
  }

  Pack<T, 4> held[fours];
};

// A block makes `Rows` by `Columns` results, and a thread `Fours` by `Fours` squares of 4 by 4. The next panels are
// fetched while the current ones are multiplied. The depth is dealt out in turn to `parts`.
template <class T, int Rows, int Columns, int Depth, int Fours, bool LeftAlongDepth, bool RightAlongDepth, class Left,
          class Right, class Finish>
HELPER void multiply(Left left, Right right, Finish finish, Index row_tiles, Index column_tiles, Index parts,
                     Index depth) {
  constexpr int down = Rows / 4 / Fours;
  constexpr int across = Columns / 4 / Fours;
  Panel<T, Rows, LeftAlongDepth, Depth, down * across> a;
  Panel<T, Columns, RightAlongDepth, Depth, down * across> b;
  __shared__ typename decltype(a)::Shared as[2];
  __shared__ typename decltype(b)::Shared bs[2];

  // Neighbouring blocks share the operand that is the larger.
  const Index tile = rest(blockIdx.x, row_tiles * column_tiles);
  const Index row = (row_tiles < column_tiles ? rest(tile, row_tiles) : over(tile, column_tiles)) * Rows;
  const Index column = (row_tiles < column_tiles ? over(tile, row_tiles) : rest(tile, column_tiles)) * Columns;
  const Index part = rest(over(blockIdx.x, row_tiles * column_tiles), parts);
  const Index batch = over(over(blockIdx.x, row_tiles * column_tiles), parts);
  // A warp is 4 threads down and 8 across, so each of its loads from shared memory takes one cycle.
  const int x = threadIdx.x % 8 + threadIdx.x / 32 % (across / 8) * 8;
  const int y = threadIdx.x / 8 % 4 + threadIdx.x / 32 / (across / 8) * 4;

  Pack<T, 4> sums[4 * Fours][Fours] = {};
  a.fetch(left, batch, row, part * Depth);
  b.fetch(right, batch, column, part * Depth);
  int current = 0;
  for (Index start = part * Depth; start < depth; current ^= 1) {
    a.publish(as[current]);
    b.publish(bs[current]);
    __syncthreads();
    start += parts * Depth;
    if (start < depth) {
      a.fetch(left, batch, row, start);
      b.fetch(right, batch, column, start);
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      Pack<T, 4> rows[Fours], columns[Fours];
#pragma unroll
      for (int i = 0; i < Fours; ++i) rows[i] = as[current][k][y + i * down], columns[i] = bs[current][k][x + i * across];
#pragma unroll
      for (int i = 0; i < 4 * Fours; ++i) {
#pragma unroll
        for (int j = 0; j < 4 * Fours; ++j) {
          const T p = rows[i / 4].at[i % 4];
          const T q = columns[j / 4].at[j % 4];
          T& sum = sums[i][j / 4].at[j % 4];
          if constexpr (T(0.5) != 0) sum = fma(p, q, sum); else sum = plus(times(p, q), sum);
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * Fours; ++i) {
#pragma unroll
    for (int j = 0; j < Fours; ++j) {
      finish(batch, part, row + 4 * (y + i / 4 * down) + i % 4, over(column, 4) + x + j * across, sums[i][j]);
    }
  }
}
)cuda";

}  // namespace pleat::detail::gpu
