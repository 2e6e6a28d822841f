// The routines of scatters. Update `k` of a line goes to the place `target(line, k)`, and has the value `update(line,
// k)`.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view scatter_routines = R"cuda(
// Numbers the places of lines as memory does, where `inner` lines lie between the neighbours in one.
struct Numbering {
  HELPER Index number(Index line, Index i) const { return (over(line, inner) * length + i) * inner + rest(line, inner); }

  // A group of `Lanes` calls `visit(line, i)` for each place.
  template <int Lanes = 1, class Visit> HELPER void for_each(Visit visit) const {
    const Index n = over(Index(blockIdx.x) * blockDim.x + threadIdx.x, Lanes);
    if (n < count) visit(over(n, length * inner) * inner + rest(n, inner), rest(over(n, inner), length));
  }

  Index count, length, inner;
};

// A group of `Lanes` merges terms into `base`. It shares them out if there is one for each.
template <int Lanes, class T, class Term, class Merge>
HELPER T merged(T base, Term term, Merge merge, Index begin, Index end) {
  const bool shares = Lanes > 1 && end - begin >= Lanes;
  T total = base;
  if (shares) total = term(begin + threadIdx.x % Lanes);
#pragma unroll 4
  for (Index k = shares ? begin + threadIdx.x % Lanes + Lanes : begin; k < end; k += shares ? Lanes : 1)
    total = merge(total, T(term(k)));
  return shares ? merge(base, across_lanes<Lanes>(total, merge)) : total;
}

// Each output adds its totals, of which there is one for each of `pieces`.
template <int Lanes, class T, class Base, class Write>
HELPER void add_totals(Base base, const T* totals, Write write, Numbering outputs, Index pieces) {
  outputs.for_each<Lanes>([&](Index line, Index i) {
    const auto total = [&](Index piece) { return totals[piece * outputs.count + outputs.number(line, i)]; };
    const T sum = merged<Lanes, T>(base(line, i), total, Add(), 0, pieces);
    if (threadIdx.x % Lanes == 0) write(line, i, sum);
  });
}

// Each lane of a warp adds its value to one of the warp's bins in shared memory. For reals, lanes take turns.
template <int Bits, class T> HELPER void add_to_bin(T* bins, int bin, T value) {
  if constexpr (T(0.5) != 0) {
    const int own_turn = Peers<Bits>(bin).count_before();
    for (int turn = 0; __ballot_sync(~0u, own_turn >= turn) != 0; ++turn) {
      if (own_turn == turn) bins[bin] += value;
      __syncwarp();
    }
  } else {
    // Shared memory has no atomic sum of 64 bits, so the lower half carries into the upper.
    unsigned* halves = reinterpret_cast<unsigned*>(bins + bin);
    const uint64 lower = uint64(atomicAdd(halves, unsigned(value))) + unsigned(value);
    const unsigned upper = (uint64(value) >> 32) + (lower >> 32);
    if (sizeof(T) == 8 && upper != 0) atomicAdd(halves + 1, upper);
  }
}

// A block totals the updates of its piece, for lines of up to 2^`Bits` outputs. It is a negative zero that changes no
// sum.
template <int Bits, int Warps, class T, class Target, class Update>
HELPER void histogram(Target target, Update update, T* totals, Numbering outputs, Piece piece) {
  constexpr int threads = 32 * Warps, items = 8;
  __shared__ T bins[Warps][1 << Bits];
  T* own = bins[threadIdx.x / 32];
  for (int bin = threadIdx.x % 32; bin < outputs.length; bin += 32) own[bin] = -T(0);
  __syncwarp();
  for (Index start = piece.begin; start < piece.end; start += items * threads) {
    const auto place = [&](int j) { return start + j * threads + Index(threadIdx.x); };
    int targets[items];
    T values[items];
#pragma unroll
    for (int j = 0; j < items; ++j) {
      const Index k = smaller(place(j), piece.end - 1);
      targets[j] = target(piece.line, k);
      values[j] = update(piece.line, k);
      if (k < place(j)) values[j] = -T(0);
    }
#pragma unroll
    for (int j = 0; j < items; ++j) {
      if (place(j) - Index(threadIdx.x % 32) < piece.end) add_to_bin<Bits>(own, targets[j], values[j]);
    }
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < outputs.length; bin += threads) {
    T sum = bins[0][bin];
    for (int warp = 1; warp < Warps; ++warp) sum = Add()(sum, bins[warp][bin]);
    totals[piece.number * outputs.count + outputs.number(piece.line, bin)] = sum;
  }
}

template <class T> HELPER void clear(T* totals, Index count) {
  const Index thread = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (thread < count) totals[thread] = 0;
}

template <class T, class Target, class Update>
HELPER void add_atomically(Target target, Update update, T* totals, Numbering outputs, Numbering updates) {
  updates.for_each([&](Index line, Index k) {
    using Word = decltype(bits(T()));
    atomicAdd(reinterpret_cast<Word*>(totals) + outputs.number(line, target(line, k)), Word(T(update(line, k))));
  });
}

// Each output learns its last update, counted from 1. Those go first, so that most others need no atomic operation.
template <class T, class Target> HELPER void find_last(Target target, T* lasts, Numbering outputs, Numbering updates) {
  updates.for_each([&](Index line, Index from_end) {
    const T last = updates.length - from_end;
    T* known = lasts + outputs.number(line, target(line, last - 1));
    if (*static_cast<volatile T*>(known) < last) atomicMax(known, last);
  });
}

// Each output learns where its updates end, among entries that are sorted by their targets.
template <class T, class Sorted> HELPER void find_ends(Sorted entry, T* ends, Numbering outputs, Index updates) {
  outputs.for_each([&](Index line, Index i) {
    ends[outputs.number(line, i)] = partition_point(updates, [&](Index rank) { return Index(entry(line, rank).key) <= i; });
  });
}

// In these two, `index_line(line)` counts only the lines that have targets of their own.
template <class T, class Base, class Update, class IndexLine, class Write>
HELPER void put_last(Base base, Update update, IndexLine index_line, const T* lasts, Write write, Numbering outputs,
                     Numbering distinct) {
  outputs.for_each([&](Index line, Index i) {
    const Index last = lasts[distinct.number(index_line(line), i)];
    const auto before = base(line, i);
    write(line, i, last == 0 ? before : update(line, last - 1));
  });
}

template <int Lanes, class T, class Base, class Update, class Merge, class IndexLine, class Sorted, class Write>
HELPER void merge_sorted(Base base, Update update, Merge merge, IndexLine index_line, Sorted entry, const T* ends,
                         Write write, Numbering outputs, Numbering distinct) {
  outputs.for_each<Lanes>([&](Index line, Index i) {
    const auto end_of = [&](Index place) { return place < 0 ? 0 : ends[distinct.number(index_line(line), place)]; };
    const auto term = [&](Index rank) { return update(line, entry(index_line(line), rank).place); };
    using Total = decltype(merge(0, 0));
    const Total total = merged<Lanes, Total>(base(line, i), term, merge, end_of(i - 1), end_of(i));
    if (threadIdx.x % Lanes == 0) write(line, i, total);
  });
}
)cuda";

}  // namespace pleat::PLEAT_DETAIL::gpu
