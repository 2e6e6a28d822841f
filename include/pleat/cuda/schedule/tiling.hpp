// How a box of points is cut into tiles, and the tiles are dealt out to threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cuda/codegen/indices.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// A point of a tile, and the condition that it lies in the box.
struct Place {
  Point point;
  Id wanted;
};

using Places = std::vector<Place>;

/// The axes of a result that has `strides`, outermost first.
inline Dims memory_order(const Dims& strides) {
  Dims order;
  for (int axis = 0; axis < strides.size(); ++axis) order.push_back(axis);
  order.sort_by([&](int64_t axis) { return -std::abs(strides[axis]); });
  return order;
}

struct Tiling {
  struct Run {
    int axis;
    int64_t extent;
    int64_t tile = 1;
  };

  enum class Pattern : uint8_t {
    rows,    // tiles follow one another along the last run
    flat,    // the same, but a tile goes on into the next row. Only the last run is tiled.
    blocks,  // 8 tiles along the last run, then 16 along the one before it: a transpose uses whole cache lines
  };

  std::vector<Run> runs;  // outermost first
  Pattern pattern = Pattern::rows;

  /// The axes from `first` up to `last`, as they come in `order`.
  static Tiling over(DimsRef extents, DimsRef order, int first, int last) {
    Tiling tiling;
    for (const int64_t axis : order) {
      if (axis >= first && axis < last && extents[axis] > 1)
        tiling.runs.push_back({static_cast<int>(axis), extents[axis]});
    }
    return tiling;
  }

  Dims extents() const { return each(&Run::extent); }
  Dims tile() const { return each(&Run::tile); }
  int64_t tiles() const { return product(digits()); }

  /// The points of tile `number`, which may be past the last. The other axes are those of `start`.
  Places places(Indices& code, Index number, const Point& start) const {
    const Id exists = code.within(number, tiles());
    const Point corner =
        pattern == Pattern::flat ? Point{code.sum({}, number, runs.back().tile)} : corner_of(code, number);
    const Dims shape = tile();
    const Dims whole = extents();
    Places places;
    Dims step(shape.size(), 0);
    do {
      Place& place = places.emplace_back(Place{start, exists});
      Point own = corner;
      if (pattern == Pattern::flat) {
        place.wanted = code.within(corner[0] + step.back(), product(whole));
        own = code.unravel(corner[0] + step.back(), whole);
      } else {
        for (int i = 0; i < step.size(); ++i) {
          own[i].offset += step[i];
          const bool ragged = whole[i] % shape[i] != 0 || (pattern == Pattern::blocks && i + 2 >= step.size());
          if (ragged) place.wanted = code.both(place.wanted, code.within(own[i], whole[i]));
        }
      }
      for (size_t i = 0; i < runs.size(); ++i) place.point[runs[i].axis] = own[i];

    } while (advance(step, shape));
    return places;
  }

 private:
  static constexpr int64_t block_rows = 16;
  static constexpr int64_t block_columns = 8;

  Dims each(int64_t Run::*field) const {
    Dims values;
    for (const Run& run : runs) values.push_back(run.*field);
    return values;
  }

  /// The shape in which tiles are numbered.
  Dims digits() const {
    if (pattern == Pattern::flat) return {ceil_div(product(extents()), runs.back().tile)};
    Dims counts;
    for (const Run& run : runs) counts.push_back(ceil_div(run.extent, run.tile));
    if (pattern == Pattern::blocks) {
      const int64_t columns = counts.pop_back();
      const int64_t rows = counts.pop_back();
      counts.append(Dims{ceil_div(rows, block_rows), ceil_div(columns, block_columns), block_rows, block_columns});
    }
    return counts;
  }

  Point corner_of(Indices& code, Index number) const {
    Point corner = code.unravel(number, digits());
    if (const size_t rank = runs.size(); pattern == Pattern::blocks) {
      corner[rank - 2] = code.sum(corner[rank], corner[rank - 2], block_rows);
      corner[rank - 1] = code.sum(corner[rank + 1], corner[rank - 1], block_columns);
    }
    corner.resize(runs.size());
    for (size_t i = 0; i < runs.size(); ++i) corner[i] = code.sum({}, corner[i], runs[i].tile);
    return corner;
  }
};

/// The loops in which one of some `workers`, who take turns, visits its tiles. Up to `unrolled` points need none.
class Rounds {
 public:
  Rounds(Indices& code, Id scope, const Tiling& tiling, int64_t workers, int64_t unrolled,
         int64_t longest_loop = max_elements)
      : code_(code), tiling_(tiling) {
    const int64_t rounds = ceil_div(tiling.tiles(), workers);
    if (rounds == 1 || rounds * product(tiling.tile()) <= unrolled) {
      for (int64_t round = 0; round < rounds; ++round) numbers_.push_back({none, round * workers});
      return;
    }
    const int64_t chunks = ceil_div(rounds, longest_loop);
    Index round;
    for (const int64_t count : {chunks, ceil_div(rounds, chunks)}) {
      if (count == 1) continue;
      scope = counters.emplace_back(code.open_loop(scope, count));
      round = code.sum({scope}, round, count);
    }
    numbers_.push_back(code.sum({}, round, workers));
  }

  /// The points of one round of the innermost loop.
  Places places(const Point& start, Index worker = {}) const {
    Places all;
    for (const Index number : numbers_) {
      for (Place& place : tiling_.places(code_, code_.sum(number, worker), start)) all.push_back(std::move(place));
    }
    return all;
  }

  Ids counters;  // outermost first

 private:
  Indices& code_;
  const Tiling& tiling_;
  std::vector<Index> numbers_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
