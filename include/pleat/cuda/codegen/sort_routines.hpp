// The routines that sort. They get the entries of a line from `entry(line, i)`, and give each to
// `emit(line, rank, entry)`.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view sort_keys = R"cuda(
// Unsigned integers that order as the values do, and have no more bits. The two zeros are one, and NaN is last.
template <class Key> HELPER Key key_of_real(Key word, Key sign, bool is_nan) {
  const Key all = sign | (sign - 1);
  return is_nan ? all : word > sign ? word ^ all : word | sign;
}
HELPER unsigned sort_key(uint8 x) { return x; }
HELPER unsigned sort_key(uint16 x) { return x; }
HELPER unsigned sort_key(int8 x) { return x + 0x80; }
HELPER unsigned sort_key(int16 x) { return x + 0x8000; }
HELPER unsigned sort_key(int x) { return bits(x) ^ 1u << 31; }
HELPER uint64 sort_key(int64 x) { return bits(x) ^ 1ull << 63; }
HELPER unsigned sort_key(Half x) { return key_of_real<unsigned>(x.bits, 0x8000, x != x); }
HELPER unsigned sort_key(BFloat16 x) { return key_of_real<unsigned>(x.bits, 0x8000, x != x); }
HELPER unsigned sort_key(float x) { return key_of_real(bits(__float_as_int(x)), 1u << 31, x != x); }
HELPER uint64 sort_key(double x) { return key_of_real(bits(__double_as_longlong(x)), 1ull << 63, x != x); }

template <class T> HELPER auto sort_key(T x, bool descending) { return descending ? ~sort_key(x) : sort_key(x); }

// With its place, no entry equals another, and so any sort is stable.
template <class Key, class Place> struct alignas(sizeof(Key) + sizeof(Place) > 8 ? 16 : 8) Entry {
  // What pads a line. It comes after any real entry.
  static HELPER Entry last() { return {~Key(0), ~Place(0)}; }
  HELPER bool operator<(Entry other) const { return key < other.key || (key == other.key && place < other.place); }

  Key key;
  Place place;
};

// An entry of a line that is padded from `end` on. It has no branch, so that several loads can overlap.
template <class Read> HELPER auto padded(Read entry, Index line, Index i, Index end) {
  const auto own = entry(line, smaller(i, end - 1));
  return i < end ? own : own.last();
}
)cuda";

inline constexpr std::string_view bitonic_routines = R"cuda(
// A block sorts each `run` of `size` entries in its shared memory. Both are powers of two.
template <int Threads, class E> HELPER void bitonic_sort(E* entries, int size, int run) {
  for (int sorted = 1; sorted < run; sorted *= 2) {
    for (int distance = sorted; distance > 0; distance /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < size / 2; pair += Threads) {
        const int low = 2 * pair - (pair & (distance - 1));
        const int high = distance == sorted ? low ^ (2 * distance - 1) : low + distance;
        const E a = entries[low];
        const E b = entries[high];
        if (b < a) entries[low] = b, entries[high] = a;
      }
    }
  }
  __syncthreads();
}

// A block has `Size` slots, and gives `Run` of them to each of its lines.
template <class E, int Threads, int Size, int Run, class Read, class Emit>
HELPER void sort_short_lines(Read entry, Emit emit, Index lines, Index length) {
  __shared__ E entries[Size];
  const auto line_of = [](int slot) { return Index(blockIdx.x) * (Size / Run) + slot / Run; };
  const auto is_real = [&](int slot) { return line_of(slot) < lines && slot % Run < length; };
  for (int slot = threadIdx.x; slot < Size; slot += Threads)
    entries[slot] = is_real(slot) ? entry(line_of(slot), slot % Run) : E::last();
  bitonic_sort<Threads>(entries, Size, Run);
  for (int slot = threadIdx.x; slot < Size; slot += Threads) {
    if (is_real(slot)) emit(line_of(slot), slot % Run, entries[slot]);
  }
}

// A block finds the `kept` first entries of its piece, and emits them after those of the earlier pieces. It collects
// the entries that come before a bound. When they fill half of its slots, it sorts them, and lowers the bound to the
// last that it keeps. So most entries are only compared once. `kept` is at most a quarter of `Size`.
template <class E, int Threads, int Size, class Read, class Emit>
HELPER void keep_first(Read entry, Emit emit, Piece piece, int kept) {
  constexpr int round = Size / 2, items = (round + Threads - 1) / Threads;
  __shared__ E entries[Size];
  __shared__ unsigned collected;
  if (threadIdx.x == 0) collected = 0;
  E bound = E::last();
  for (Index start = piece.begin; start < piece.end; start += round) {
    E own[items];
#pragma unroll
    for (int j = 0; j < items; ++j)
      own[j] = padded(entry, piece.line, start + j * Threads + threadIdx.x, smaller(start + round, piece.end));
    __syncthreads();
#pragma unroll
    for (int j = 0; j < items; ++j) {
      if (own[j] < bound) entries[atomicAdd(&collected, 1u)] = own[j];
    }
    __syncthreads();
    const int count = collected;
    if (count < round && start + round < piece.end) continue;

    int size = 1;
    while (size < larger(count, kept)) size *= 2;
    for (int slot = count + threadIdx.x; slot < size; slot += Threads) entries[slot] = E::last();
    bitonic_sort<Threads>(entries, size, size);
    bound = entries[kept - 1];
    if (threadIdx.x == 0) collected = kept;
  }
  for (int slot = threadIdx.x; slot < kept; slot += Threads) emit(piece.line, piece.number * kept + slot, entries[slot]);
}
)cuda";

inline constexpr std::string_view radix_routines = R"cuda(
// One pass of a radix sort orders entries by the digit of `Bits` bits at `shift`, and keeps the order of equal digits.
// A block has a thread for each digit. The pass's first launch counts the digits of each piece.
template <int Bits, class Read> HELPER void count_digits(Read entry, unsigned* counts, int shift, Piece piece) {
  constexpr int digits = 1 << Bits, items = 8;
  __shared__ unsigned histogram[digits];
  histogram[threadIdx.x] = 0;
  __syncthreads();
  for (Index start = piece.begin + Index(threadIdx.x); start < piece.end; start += items * digits) {
    int own[items];
#pragma unroll
    for (int j = 0; j < items; ++j) own[j] = (padded(entry, piece.line, start + j * digits, piece.end).key >> shift) % digits;
#pragma unroll
    for (int j = 0; j < items; ++j) {
      if (start + j * digits < piece.end) atomicAdd(&histogram[own[j]], 1u);
    }
  }
  __syncthreads();
  counts[Index(blockIdx.x) * digits + threadIdx.x] = histogram[threadIdx.x];
}

// The rank of a piece's first entry with this thread's digit.
template <int Digits> HELPER Index first_rank(const unsigned* counts, Piece piece, Index lines, Index pieces) {
  Index in_line = 0, in_earlier_pieces = 0;
#pragma unroll 8
  for (Index other = 0; other < pieces; ++other) {
    const Index count = counts[(other * lines + piece.line) * Digits + threadIdx.x];
    in_line += count;
    if (other < piece.number) in_earlier_pieces += count;
  }
  return sum_before<Digits / 32>(in_line) + in_earlier_pieces;
}

// The second launch moves the entries, a tile at a time. It orders the tile in shared memory first, so that
// neighbouring threads write neighbouring entries. Each warp reads a stretch of the tile, `Items` for each lane.
template <class E, int Bits, int Items, class Read, class Emit>
HELPER void move_by_digit(Read entry, Emit emit, const unsigned* counts, int shift, Piece piece, Index lines, Index pieces) {
  constexpr int digits = 1 << Bits, warps = digits / 32, tile = Items * digits;
  __shared__ E ordered[tile];
  __shared__ unsigned slots[warps][digits];  // how many of a digit each warp has, and then the slot of its first
  __shared__ Index offsets[digits];          // from the slots of a digit to their ranks
  const auto digit_of = [&](E own) { return int((own.key >> shift) % digits); };
  const int warp = threadIdx.x / 32;
  Index rank = first_rank<digits>(counts, piece, lines, pieces);

  for (Index start = piece.begin; start < piece.end; start += tile) {
    const int size = smaller<Index>(piece.end - start, tile);
    const auto row = [&](int j) { return (warp * Items + j) * 32; };
    E own[Items];
#pragma unroll
    for (int j = 0; j < Items; ++j) own[j] = padded(entry, piece.line, start + row(j) + threadIdx.x % 32, piece.end);
    for (int other = 0; other < warps; ++other) slots[other][threadIdx.x] = 0;
    __syncthreads();

    int alike_before[Items];  // in this warp
#pragma unroll
    for (int j = 0; j < Items; ++j) {
      if (row(j) >= size) break;
      const Peers<Bits> peers(digit_of(own[j]));
      const unsigned in_earlier_rows = peers.count_before() == 0 ? atomicAdd(&slots[warp][digit_of(own[j])], unsigned(peers.count())) : 0;
      alike_before[j] = peers.from_first(in_earlier_rows) + peers.count_before();
    }
    __syncthreads();

    int in_tile = 0;
    for (int other = 0; other < warps; ++other) in_tile += slots[other][threadIdx.x];
    int slot = sum_before<warps>(in_tile);
    offsets[threadIdx.x] = rank - slot;
    rank += in_tile;
    for (int other = 0; other < warps; ++other) {
      const int count = slots[other][threadIdx.x];
      slots[other][threadIdx.x] = slot;
      slot += count;
    }
    __syncthreads();

#pragma unroll
    for (int j = 0; j < Items; ++j) {
      if (row(j) >= size) break;
      ordered[slots[warp][digit_of(own[j])] + alike_before[j]] = own[j];
    }
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < size; i += digits) emit(piece.line, offsets[digit_of(ordered[i])] + i, ordered[i]);
  }
}
)cuda";

}  // namespace pleat::PLEAT_DETAIL::gpu
