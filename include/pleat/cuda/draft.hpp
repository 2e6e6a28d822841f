// The kernel that computes some stored stages under one schedule.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/cuda/estimate.hpp>
#include <pleat/cuda/launch.hpp>
#include <vector>

namespace pleat::detail::gpu {

/// Stored stages with equal extents, which one kernel makes.
using Roots = std::vector<int>;

struct Mapping {
  /// The axes whose tiles are dealt out to teams.
  Spread grid;
  /// The axes that each team covers whole. What does not vary along them is computed once.
  Spread owned{};
  Team team{};

  int64_t threads() const { return grid.tiles() * team.lanes; }
  int64_t rounds() const { return ceil_div(team.tiled(owned).tiles(), team.lanes); }
};

/// The statements that write `values` to the places of a stored stage.
inline Ids store_at(Memory& code, const Stage& stage, const Places& places, const Ids& values) {
  std::vector<Store> stores;
  for (size_t i = 0; i < places.size(); ++i) {
    stores.push_back({code.dot({}, places[i].point, stage.strides), values[i], places[i].wanted});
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

class Draft {
 public:
  /// Throws `TooLarge` past about `budget` statements.
  Draft(Work& work, const Roots& roots, Mapping given, int64_t budget)
      : mapping(std::move(given)), code_(work, budget), listing_(code_, generate(work, roots)) {
    cost = Estimate::of(code_, listing_, mapping.team.lanes, mapping.threads());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int64_t statements() const { return code_.size(); }

  Launch launch() const {
    const int lanes = mapping.team.lanes;
    // A team of several warps is a block, so that it has barriers and shared memory to itself.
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
          text(", by ", lanes, " threads that take ", Dims{mapping.team.height, mapping.team.width}, " at a time");
    return launch;
  }

  Mapping mapping;
  Usages usage;
  Cost cost;

 private:
  Ids generate(Work& work, const Roots& roots) {
    const int lanes = mapping.team.lanes;
    const int64_t teams = mapping.grid.tiles();
    Index team{code_.add({Kind::team, Type::index, "thread"}, {0, teams})};
    Index lane;
    Id real = always;
    if (lanes > 1) {
      // No thread of a team may leave early. One past the last team repeats that one's work, and stores nothing.
      const std::string own = "thread / " + std::to_string(lanes);
      team = {code_.add({Kind::team, Type::index, "smaller<Index>(" + own + ", $)", {}, {}, teams - 1}, {0, teams})};
      lane = {
          code_.add({Kind::lane, Type::index, "threadIdx.x % " + std::to_string(lanes)}, {0, lanes}, Value::from_lane)};
      if (lanes <= warp_size) real = code_.add({Kind::formula, Type::truth, own + " < $", {}, {}, teams});
    }

    const Spread owned = mapping.team.tiled(mapping.owned);
    const Rounds rounds(code_, none, owned, lanes,
                        lanes > 1 ? std::min(Team::row_registers, thresholds.unrolled_taps) : 4);
    Places places;
    for (const Place& outer : mapping.grid.places(code_, team, Point(work.stages[roots[0]].rank))) {
      for (Place& place : rounds.places(outer.point, lane)) {
        places.push_back({std::move(place.point), code_.both(code_.both(real, outer.wanted), place.wanted)});
      }
    }

    Evaluator evaluator(work, code_, mapping.team, lane);
    const Ids stores = store_roots(work, code_, evaluator, roots, std::move(places));
    usage = std::move(evaluator.usage);
    return rounds.counters.empty() ? stores : Ids{code_.close_loop_of_stores(rounds.counters[0], stores)};
  }

  Memory code_;
  Listing listing_;
};

}  // namespace pleat::detail::gpu
