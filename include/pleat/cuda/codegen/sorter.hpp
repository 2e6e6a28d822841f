// The launches that sort lines of keys, for whichever stage needs that. Each key travels with its place, as an entry.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <pleat/cuda/codegen/group_routines.hpp>
#include <pleat/cuda/codegen/routine_builder.hpp>
#include <pleat/cuda/codegen/sort_routines.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// Defines functions in a kernel.
using Definer = std::function<void(RoutineBuilder&)>;

struct Keys {
  int64_t lines;
  int64_t length;
  int bits;  // in which they differ
  /// Defines `key(line, i)`.
  Definer define;
};

/// Its methods take what defines `emit(line, rank, entry)`, which is given the result. Without that, the result is
/// stored for `define_entry`.
class Sorter {
 public:
  Sorter(Work& work, Keys keys) : work_(work), keys_(std::move(keys)), length_(keys_.length) {}

  void sort(const Definer& emit = {}) {
    if (length_ <= most_slots()) return sort_in_blocks(emit);
    for (int shift = 0; shift < keys_.bits; shift += digit_bits())
      sort_by_digit(shift, shift + digit_bits() >= keys_.bits ? emit : Definer());
  }

  /// It may leave out all but the `kept` first entries of each line.
  void sort_first(int64_t kept, const Definer& emit) {
    const int64_t slots = slots_for(4 * kept);
    if (4 * kept > slots || length_ <= slots) return sort(emit);
    while (!keep_first(kept, slots, emit)) continue;
  }

  /// Defines the type `E`, and `entry(line, i)` for the entries in their present order.
  void define_entry(RoutineBuilder& builder) const {
    const char* place = has_wide_places() ? "uint64" : "unsigned";
    builder.launch.body += text("  using E = Entry<", has_wide_keys() ? "uint64" : "unsigned", ", ", place, ">;\n");
    if (!held_) keys_.define(builder);
    const std::string entry =
        held_ ? entry_in(builder, *held_, length_) : text("E{decltype(E::key)(key(line, i)), ", place, "(i)}");
    builder.define("entry", "Index line, Index i", "    return " + entry + ";\n");
  }

  std::vector<Launch> launches;

 private:
  /// The shared memory for a block's entries. With its counts, a block stays below the 48 KiB that any GPU gives it.
  static constexpr int64_t entry_memory = 32 << 10;
  /// A block with fewer slots would have too few threads.
  static constexpr int64_t least_slots = 1024;

  bool has_wide_keys() const { return keys_.bits > 32; }
  bool has_wide_places() const { return keys_.length > work_.target.narrow_indices; }
  int64_t entry_bytes() const { return has_wide_keys() || has_wide_places() ? 16 : 8; }

  int64_t most_slots() const { return std::min(work_.target.sorted_in_block, entry_memory / entry_bytes()); }
  int64_t slots_for(int64_t entries) const {
    return std::min<int64_t>(std::bit_ceil<uint64_t>(std::max(entries, least_slots)), most_slots());
  }
  static int threads_for(int64_t slots) { return static_cast<int>(std::max<int64_t>(slots / 8, warp_size)); }

  /// A block of a radix sort has a thread for each digit.
  int digits() const { return threads_for(work_.target.sorted_in_block / 2); }
  int digit_bits() const { return std::countr_zero<unsigned>(digits()); }

  /// The pieces of each line that would fill the card with blocks of `threads`.
  int64_t pieces_to_fill_card(int threads) const { return 4 * work_.target.card_threads() / (threads * keys_.lines); }

  std::string entry_in(RoutineBuilder& builder, int buffer, int64_t length) const {
    builder.launch.reach(keys_.lines * length);
    return text("((E*)", builder.scratch(buffer), ")[line * ", marked(length), " + i]");
  }

  RoutineBuilder start(const std::string& what, std::string_view routines) const {
    return {work_, text(what, ' ', keys_.lines, " lines of ", length_), sort_keys, group_routines, routines};
  }

  void set_up(RoutineBuilder& builder, int threads, int64_t shared_bytes) const {
    builder.launch.block_threads = threads;
    builder.launch.shared_bytes = shared_bytes;
    define_entry(builder);
  }

  /// Entries that are not the result go back and forth between two buffers, in lines of `length`.
  void define_emit(RoutineBuilder& builder, const Definer& emit, int64_t length) {
    if (emit) return emit(builder);
    if (!spare_) spare_ = work_.temporaries.add(keys_.lines * length * entry_bytes());
    builder.define("emit", "Index line, Index i, E own", "    " + entry_in(builder, *spare_, length) + " = own;\n");
    std::swap(held_, spare_);
    length_ = length;
  }

  void sort_in_blocks(const Definer& emit) {
    const int64_t slots = slots_for(length_);
    const auto run = static_cast<int64_t>(std::bit_ceil<uint64_t>(length_));
    const int threads = threads_for(slots);
    RoutineBuilder builder = start("sorts", bitonic_routines);
    set_up(builder, threads, slots * entry_bytes());
    define_emit(builder, emit, length_);
    builder.launch.reach(keys_.lines + slots);
    launches.push_back(builder.call(text("sort_short_lines<E, ", threads, ", ", slots, ", ", run, '>'),
                                    ceil_div(keys_.lines * run, slots) * threads, "entry", "emit", keys_.lines,
                                    length_));
  }

  /// Leaves the `kept` first entries of each piece. Returns whether the lines were in one piece, and so are done.
  bool keep_first(int64_t kept, int64_t slots, const Definer& emit) {
    const int threads = threads_for(slots);
    const Pieces pieces(keys_.lines, length_, std::min(pieces_to_fill_card(threads), length_ / (4 * slots)), slots);
    const bool is_last = pieces.in_line() == 1;
    RoutineBuilder builder = start(text("keeps the first ", kept, " of"), bitonic_routines);
    set_up(builder, threads, slots * entry_bytes());
    define_emit(builder, is_last ? emit : Definer(), pieces.in_line() * kept);
    launches.push_back(builder.call(text("keep_first<E, ", threads, ", ", slots, '>'), pieces.blocks() * threads,
                                    "entry", "emit", pieces.own(builder.launch), kept));
    return is_last;
  }

  void sort_by_digit(int shift, const Definer& emit) {
    const int threads = digits();
    const int64_t tile = std::max<int64_t>(most_slots(), threads);
    // Each block adds up the counts of all the pieces of its line, so those must stay few.
    const Pieces pieces(keys_.lines, length_,
                        std::min<int64_t>(pieces_to_fill_card(threads), 2 * work_.target.multiprocessors), tile);
    if (!counts_) counts_ = work_.temporaries.add(pieces.blocks() * threads * 4);
    const auto counts = [&](RoutineBuilder& builder) { return "(unsigned*)" + builder.scratch(*counts_); };
    const int digit = shift / digit_bits();

    RoutineBuilder count = start(text("counts digit ", digit, " of"), radix_routines);
    set_up(count, threads, threads * 4);
    launches.push_back(count.call(text("count_digits<", digit_bits(), '>'), pieces.blocks() * threads, "entry",
                                  counts(count), shift, pieces.own(count.launch)));

    RoutineBuilder move = start(text("sorts digit ", digit, " of"), radix_routines);
    set_up(move, threads, tile * entry_bytes() + (threads / warp_size + 1) * threads * 4);
    define_emit(move, emit, length_);
    launches.push_back(move.call(text("move_by_digit<E, ", digit_bits(), ", ", tile / threads, '>'),
                                 pieces.blocks() * threads, "entry", "emit", counts(move), shift,
                                 pieces.own(move.launch), keys_.lines, pieces.in_line()));
  }

  Work& work_;
  Keys keys_;
  int64_t length_;           // of the lines that are left
  std::optional<int> held_;  // the buffer that has the entries, once they have been moved
  std::optional<int> spare_;
  std::optional<int> counts_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
