// The parts of kernels that are the same for all operands: scans, sorts and scatters.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::detail::gpu {

inline constexpr std::string_view scan_routine = R"cuda(
// A group of `Lanes` takes one of the `pieces` of a line. A first launch leaves only each piece's total.
template <int Lanes, bool Multiplies, bool Writes, class Total, class Read, class Write>
HELPER void scan(Read read, Write write, Total* totals, Index lines, Index length, Index pieces, Index piece_length) {
  const auto combine = [](Total a, Total b) { return Multiplies ? a * b : a + b; };
  const Index group = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  const int lane = threadIdx.x % Lanes;
  if (group >= lines * pieces) return;
  const Index line = group % lines;
  const Index piece = group / lines;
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
    totals[group] = total;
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
// A group of `Lanes` makes one output. It finds its updates among those of its line, which are sorted by their targets.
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

}  // namespace pleat::detail::gpu
