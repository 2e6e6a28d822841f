// The kernel that computes some stored stages under one schedule.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/cuda/codegen/launch.hpp>
#include <pleat/cuda/schedule/estimate.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// Which threads compute which results.
struct ThreadMapping {
  /// The axes whose tiles are dealt out to groups.
  Tiling grid;
  /// The axes that each group covers whole. What does not vary along them is computed once.
  Tiling owned{};
  ThreadGroup group{};

  int64_t threads() const { return grid.tiles() * group.lanes; }
  int64_t rounds() const { return ceil_div(group.tiled(owned).tiles(), group.lanes); }
};

/// The statements that write `values` to the places of a stored stage.
inline Ids store_at(Memory& code, const Stage& stage, const Places& places, const Ids& values) {
  std::vector<Store> stores;
  stores.reserve(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    stores.push_back({code.dot({}, places[i].point, stage.schedule.strides), values[i], places[i].wanted});
  }
  return code.store(stage, stores);
}

/// The statements that compute the roots at `places`, and write them.
inline Ids store_roots(const Work& work, Memory& code, Evaluator& evaluator, const Roots& roots, Places places) {
  std::erase_if(places, [](const Place& place) { return place.wanted == nowhere; });
  Points points;
  for (const Place& place : places) points.push_back(place.point);
  Ids stores;
  for (const int root : roots) {
    const Ids own = store_at(code, work.stages[root], places, evaluator.compute(root, points));
    stores.insert(stores.end(), own.begin(), own.end());
  }
  return stores;
}

class KernelBuilder {
 public:
  /// Throws `TooLarge` past about `budget` statements.
  KernelBuilder(Work& work, const Roots& roots, ThreadMapping given, int64_t budget)
      : mapping(std::move(given)), code_(work, budget), listing_(code_, generate(work, roots)) {
    cost = Estimate::of(code_, listing_, mapping.group.lanes, mapping.threads());
  }
  KernelBuilder(const KernelBuilder&) = delete;
  KernelBuilder& operator=(const KernelBuilder&) = delete;

  int64_t statements() const { return code_.size(); }

  Launch launch() const {
    const int lanes = mapping.group.lanes;
    // A group of several warps is a block, so that it has barriers and shared memory to itself.
    Launch launch{.block_threads = lanes > warp_size ? lanes : 128};
    launch.body =
        "  const Index thread = Index(blockIdx.x) * " + std::to_string(launch.block_threads) + " + threadIdx.x;\n";
    if (lanes == 1) launch.body += "  if (thread >= " + marked(mapping.threads()) + ") return;\n";
    launch.body += launch.print(code_, listing_, "  ");
    launch.finish(code_, mapping.threads());

    std::set<Type> exchanged;
    for (const Id id : listing_.lines) {
      if (code_[id].form.starts_with("across_warps") && exchanged.insert(code_[id].type).second) {
        const bool wide = code_[id].type == Type::int64 || code_[id].type == Type::float64;
        launch.shared_bytes += lanes / warp_size * (wide ? 8 : 4);
      }
    }
    launch.summary = text("tiles ", mapping.grid.tile(), " of ", mapping.grid.extents(),
                          std::array{"", ", run together", ", in blocks"}[static_cast<int>(mapping.grid.pattern)]);
    if (!mapping.owned.runs.empty()) launch.summary += text(", each with all of ", mapping.owned.extents());
    if (lanes > 1)
      launch.summary +=
          text(", by ", lanes, " threads that take ", Dims{mapping.group.height, mapping.group.width}, " at a time");
    return launch;
  }

  ThreadMapping mapping;
  Usages usage;
  Cost cost;

 private:
  Ids generate(Work& work, const Roots& roots) {
    const int lanes = mapping.group.lanes;
    const int64_t groups = mapping.grid.tiles();
    Index group{code_.add({Kind::group, Type::index, "thread"}, {0, groups})};
    Index lane;
    Id real = always;
    if (lanes > 1) {
      // No thread of a group may leave early. One past the last group repeats that one's work, and stores nothing.
      const std::string own = "thread / " + std::to_string(lanes);
      group = {
          code_.add({Kind::group, Type::index, "smaller<Index>(" + own + ", $)", {}, {}, groups - 1}, {0, groups})};
      lane = {
          code_.add({Kind::lane, Type::index, "threadIdx.x % " + std::to_string(lanes)}, {0, lanes}, Value::from_lane)};
      if (lanes <= warp_size) real = code_.add({Kind::formula, Type::truth, own + " < $", {}, {}, groups});
    }

    const Tiling owned = mapping.group.tiled(mapping.owned);
    const Rounds rounds(code_, none, owned, lanes,
                        lanes > 1 ? std::min(ThreadGroup::row_registers, work.target.unrolled_taps) : 4);
    Places places;
    for (const Place& outer : mapping.grid.places(code_, group, Point(work.stages[roots[0]].rank))) {
      for (Place& place : rounds.places(outer.point, lane)) {
        places.push_back({std::move(place.point), code_.both(code_.both(real, outer.wanted), place.wanted)});
      }
    }

    Evaluator evaluator(work, code_, mapping.group, lane);
    const Ids stores = store_roots(work, code_, evaluator, roots, std::move(places));
    usage = std::move(evaluator.usage);
    return rounds.counters.empty() ? stores : Ids{code_.close_loop_of_stores(rounds.counters[0], stores)};
  }

  Memory code_;
  Listing listing_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
