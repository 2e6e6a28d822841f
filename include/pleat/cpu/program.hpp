// The loop program of a nest: for each kind of tile, the calls of innermost loops that compute it.
//
// It is made once for each plan and holds no pointer into a tensor. Each address is an offset from a numbered base, and
// the bases that lie in tensors move with the tile. So all the tiles that do the same work share their calls.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/cpu/kernels/block.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// An offset for the `nth` buffer. Buffers that start at the same place in a page would compete for the same cache
/// sets.
inline int64_t stagger(int64_t nth) { return nth * 11 % 64 * cache_line; }

struct Address {
  /// The bases that every program has.
  enum Base : int { absolute, constants, first_free };

  static Address of(const void* lasting) { return {absolute, reinterpret_cast<intptr_t>(lasting)}; }
  static Address of_constant(int slot) { return {constants, slot * int64_t{sizeof(Word)}}; }
  Address operator+(int64_t bytes) const { return {base, offset + bytes}; }
  bool operator==(const Address&) const = default;

  int base;
  int64_t offset;
};

/// A base that moves with the tile: in a buffer, or as a plain number.
struct Cursor {
  static constexpr int number = -1;

  int base;
  int buffer;
  std::vector<int64_t> motion;  // for one tile along each `TileAxis`
};

/// A base that lies `offset` bytes into a thread's scratch.
struct ScratchPlace {
  int base;
  int64_t offset;
};

struct CallInput {
  Address data;
  int64_t row_step;
  int64_t column_step;
  int64_t plane_step = 0;
};

struct Call {
  Routine routine;
  BlockShape shape;
  Address output{};
  Address constants{};
  /// For a copy: whether it is left out where its output is its input.
  bool may_be_in_place = false;
};

/// Says which box is about to be computed into the scratch at `base`, by the numbers of its first and last points.
struct Contents {
  int base;
  Address first;
  Address last;
};

/// A call, or without a routine a test that jumps over the calls that would fill scratch with what it already holds.
/// A test without contents jumps unless the `bool` at its call's output is set.
struct Statement {
  Call call;
  Range inputs;
  std::optional<Contents> contents;
  int64_t jump_to;
};

/// How the tiles along an axis are dealt out to jobs. See runtime/rounds.hpp.
enum class Dealing : uint8_t {
  apart,     // each to its own
  together,  // all to one, because they add to the same results
  rows,      // by stretches, as the rows of a nest in blocks
  columns,
};

/// An axis along which there are several tiles.
struct TileAxis {
  int axis;
  int64_t count;
  /// The tiles that do the same work at other addresses. Each of the others is a kind of its own.
  Range alike;
  Dealing dealing;

  int64_t kinds() const { return count - alike.size() + 1; }
  int64_t first_of_kind(int64_t kind) const { return kind <= alike.begin ? kind : kind + alike.size() - 1; }
  /// How far a tile is from the first of its kind.
  int64_t distance(int64_t tile) const { return tile < alike.end ? std::max<int64_t>(tile - alike.begin, 0) : 0; }
  int64_t kind(int64_t tile) const { return tile - std::clamp<int64_t>(tile - alike.begin, 0, alike.size() - 1); }
};

struct LoopNest;

struct LoopProgram {
  int64_t tiles;
  int64_t most_threads;
  double cycles;                 // as the cost model expects
  std::vector<TileAxis> axes{};  // innermost first
  std::vector<Cursor> cursors{};
  /// The first base of each stage, and last the count of all.
  std::vector<int> first_bases{};
  /// If the program would have been too long, it has the nest in the place of all that follows.
  std::shared_ptr<const LoopNest> nest{};

  /// The statements for the first tile of each kind.
  std::vector<Range> kinds{};
  std::vector<Statement> statements{};
  std::vector<CallInput> inputs{};
  /// What the calls point to: offsets of taps, and constants that the planner has made.
  std::vector<std::unique_ptr<const std::vector<int64_t>>> tables{};
  int64_t table_bytes = 0;
  std::vector<ScratchPlace> scratch{};
  int64_t scratch_bytes = 0;

  int64_t bytes() const {
    constexpr size_t small_block = 32;  // of the heap
    return table_bytes +
           static_cast<int64_t>(sizeof(LoopProgram) + statements.size() * sizeof(Statement) +
                                inputs.size() * sizeof(CallInput) + scratch.capacity() * sizeof(ScratchPlace) +
                                cursors.capacity() * (sizeof(Cursor) + small_block) + tables.size() * 2 * small_block);
  }
};

}  // namespace pleat::PLEAT_DETAIL
