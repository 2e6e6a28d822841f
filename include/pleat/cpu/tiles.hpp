// Takes one thread through tiles of a pass. It looks ahead to the next tile's memory, and plays a tape where it can.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/tapes.hpp>
#include <pleat/cpu/worker.hpp>
#include <utility>
#include <vector>

namespace pleat::detail {

/// Queues the runs of memory that a box covers, unless it is too large to stay in the cache until it is needed.
inline void expect(const Region& region, const Box& box, Tapes* tapes) {
  constexpr int64_t most_bytes = 256 << 10;
  if (is_empty(box)) return;
  const std::byte* first = region.first_of(box);
  Loops<1> loops;
  for (int axis = 0; axis < region.steps.size(); ++axis) {
    const int64_t step = region.steps[axis];
    if (step < 0) first += step * (box[axis].size() - 1);
    if (step != 0 && box[axis].size() > 1) loops.push_back({box[axis].size(), {std::abs(step)}});
  }
  loops.sort_by([](const Loop<1>& loop) { return loop.steps[0]; });
  int64_t run = 1;
  Loops<1> outer;
  for (const auto& [extent, steps] : loops) {
    if (outer.empty() && steps[0] <= run + cache_line) {
      run += steps[0] * (extent - 1);
    } else if (!outer.empty() && steps[0] <= outer[0].steps[0] * outer[0].extent && steps[0] % outer[0].steps[0] == 0) {
      outer[0].extent += steps[0] / outer[0].steps[0] * (extent - 1);
    } else {
      outer.insert(0, {extent, steps});
    }
  }
  Upcoming& queue = upcoming();
  if (count_points(outer) > std::min<int64_t>(most_bytes / run, queue.runs.size())) return;
  for_each_point(outer, [&](const auto& offsets) {
    if (tapes != nullptr) tapes->add_run(first + offsets[0], run);
    queue.add(first + offsets[0], run);
  });
}

class Tiles {
 public:
  void begin(const Graph& graph, const Stages& stages, const Pass& pass) {
    stages_ = &stages;
    pass_ = &pass;
    for (std::vector<Demand>* list : {&demands_, &next_demands_}) list->resize(std::max(list->size(), stages.size()));
    next_ = not_begun;
    worker_.begin(graph, stages, pass);
    if (!pass.alike.empty()) tapes_.clear();
  }

  void run(Range tiles) {
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      upcoming().clear();
      if (pass_->alike.empty()) {
        work_out(tile, nullptr);
      } else if (next_ == not_begun) {
        work_out(tile, nullptr);
        worker_.keep_what_rests();
      } else if (const TilePlace place((*stages_)[pass_->roots[0]], *pass_, tile); !tapes_.play(place)) {
        worker_.forget();
        work_out(tile, tapes_.start(place) ? &tapes_ : nullptr);
      }
    }
    finish_streaming();
  }

  void clear() { worker_.clear(); }

 private:
  static constexpr int64_t not_begun = -1;

  /// A user's function may evaluate another expression in the middle of a tile.
  struct Recording {
    explicit Recording(Tapes* tapes) : outer(std::exchange(Tapes::recording(), tapes)) {}
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording() { Tapes::recording() = outer; }

    Tapes* outer;
  };

  void work_out(int64_t tile, Tapes* tapes) {
    if (tile != next_) demand_tile(*stages_, *pass_, tile_of(*stages_, *pass_, tile), next_demands_);
    std::swap(demands_, next_demands_);
    if (tapes != nullptr) add_spans(demands_);
    next_ = tile + 1;
    if (next_ < pass_->tiles) {
      demand_tile(*stages_, *pass_, tile_of(*stages_, *pass_, next_), next_demands_);
      if (tapes != nullptr) add_spans(next_demands_);
      look_ahead(tapes);
    }
    const Recording recording(tapes);
    worker_.run_tile(demands_);
    if (tapes != nullptr) tapes->finish();
  }

  /// Tells the tapes where a tile reads and writes tensors.
  void add_spans(const std::vector<Demand>& demands) {
    for (const int id : pass_->members) {
      const Stage& stage = (*stages_)[id];
      if (!demands[id].any) continue;
      for (int i = 0; i < std::ssize(stage.operands); ++i) {
        const Box box = operand_box(stage, i, with_taps(stage, demands[id].box));
        if (!(*stages_)[stage.operands[i].source].stored() || is_empty(box)) continue;
        const Region region = worker_.operand(stage, i);
        tapes_.add_span(region.addresses_of(box), memory_steps(pass_->steps[id].shift, region.steps));
      }
      if (!stage.stored()) continue;
      const Region& region = worker_.region(id);
      tapes_.add_span(region.addresses_of(demands[id].box), memory_steps(pass_->shift, region.steps));
    }
  }

  /// Queues what the next tile reads and writes of the tensors that are too large for the cache.
  void look_ahead(Tapes* tapes) const {
    const int64_t cached_bytes = pass_->cached_bytes;
    uint64_t seen = 0;
    for (const int id : pass_->members) {
      const Stage& stage = (*stages_)[id];
      if (!next_demands_[id].any || pass_->steps[id].loop != Step::tile_loop) continue;
      if (stage.kind == StageKind::gather) continue;
      const Box& box = next_demands_[id].box;
      for (int i = 0; i < std::ssize(stage.operands); ++i) {
        const Stage& source = (*stages_)[stage.operands[i].source];
        if (!source.stored() || source.bytes() <= cached_bytes) continue;
        // The stages that read one tensor mostly read the same part of it.
        const uint64_t bit = uint64_t{1} << (source.buffer % 64);
        if ((std::exchange(seen, seen | bit) & bit) == 0)
          expect(worker_.operand(stage, i), operand_box(stage, i, with_taps(stage, box)), tapes);
      }
      if (stage.stored() && stage.bytes() > cached_bytes && pass_->steps[id].writes == Writes::cached)
        expect(worker_.region(id), box, tapes);
    }
  }

  const Stages* stages_ = nullptr;
  const Pass* pass_ = nullptr;
  std::vector<Demand> demands_;
  std::vector<Demand> next_demands_;
  int64_t next_ = not_begun;  // the tile that `next_demands_` are for
  Worker worker_;
  Tapes tapes_;
};

}  // namespace pleat::detail
