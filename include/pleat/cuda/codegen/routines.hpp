// The parts of kernels that are the same for all operands: sorts, selections and scatters.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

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

// Gives each of `Lanes` threads all their values, combined. They are part of a warp, or a whole block.
template <int Lanes, class T, class Combine> HELPER T across_lanes(T x, Combine combine) {
  for (int distance = 1; distance < Lanes && distance < 32; distance *= 2) x = combine(x, shuffle(x, distance));
  if constexpr (Lanes > 32) x = across_lanes<Lanes / 32>(across_warps<Lanes / 32>(x), combine);
  return x;
}

// A group of `Lanes` takes a line, and stores nothing of it. It halves the range of keys in which a rank must lie, and
// shrinks that to the keys that occur.
template <int Lanes, class Read, class Write>
HELPER void select(Read read, Write write, double quantile, bool skips_nans, Index lines, Index length, Index parts) {
  const Index line = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  const int lane = threadIdx.x % Lanes;
  if (line >= lines) return;
  using T = decltype(read(line, 0));
  using Key = decltype(sort_key(T()));
  const Key top = bits(Key(-1)) >> 1;
  // The count of the numbers up to `middle`, the last of their keys, and the first key after them.
  struct Halves { Index count; Key last, first; };
  const auto halve = [&](Key middle) {
    Halves own{0, ~top, top};
    for (Index i = lane; i < length; i += Lanes) {
      const T x = read(line, i);
      const Key key = sort_key(x);
      if (x != x) continue;
      if (key <= middle) ++own.count, own.last = larger(own.last, key); else own.first = smaller(own.first, key);
    }
    return Halves{across_lanes<Lanes>(own.count, [](Index a, Index b) { return a + b; }),
                  across_lanes<Lanes>(own.last, [](Key a, Key b) { return larger(a, b); }),
                  across_lanes<Lanes>(own.first, [](Key a, Key b) { return smaller(a, b); })};
  };
  const Halves all = halve(top);
  const bool is_spoilt = all.count == 0 || (all.count < length && !skips_nans);
  Key low = is_spoilt ? top : ~top;
  for (Index part = 0; part < parts; ++part) {
    const Index rank = smaller(Index(quantile * double(all.count - 1)) + part, all.count - 1);
    for (Key high = all.last; low < high;) {
      const Halves halves = halve(low + Key((bits(high) - bits(low)) / 2));
      if (halves.count > rank) high = halves.last; else low = halves.first;
    }
    const Key word = T(0.5) != 0 && low < 0 ? low ^ top : low;
    if constexpr (T(0.5) == 0) {
      if (lane == 0) write(line, part, word);
    } else if (lane == 0) {
      write(line, part, sizeof(T) == 4 ? T(__int_as_float(word)) : T(__longlong_as_double(word)));
    }
  }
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

}  // namespace pleat::PLEAT_DETAIL::gpu
