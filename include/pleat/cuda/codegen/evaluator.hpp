// Evaluates stages at symbolic points, which writes the code that computes them.
//
// It takes all the points of a tile at once, so that they share their loops. A point may lie outside its stage. Its
// value is then of no use, but getting it does no harm, and the tile needs no branch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <pleat/cuda/codegen/formulas.hpp>
#include <pleat/cuda/schedule/thread_group.hpp>
#include <pleat/cuda/schedule/tiling.hpp>
#include <pleat/cuda/schedule/unrolling.hpp>
#include <pleat/ir/bounds.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// How a kernel used a stage.
struct Usage {
  double points = 0;  // in each thread. One that is the same in all of a group counts once for the group.
  uint64_t sources = 0;
  /// A matrix product is not evaluated here. This says where a kernel would want it.
  Points gemm_points;
};

using Usages = std::map<int, Usage>;

class Evaluator {
 public:
  Evaluator(Work& work, Memory& code, ThreadGroup group = {}, Index lane = {})
      : work_(work), code_(code), group_(group), lane_(lane) {}

  Usages usage;

  /// A value that the kernel gets in some other way.
  void provide(int id, const Point& point, Id value) { known_[id][point] = value; }

  /// The stage's values, computed even if it is stored.
  Ids compute(int id, const Points& points) {
    std::map<Point, Id>& known = known_[id];
    // Those of one loop, and of one group, go together.
    std::map<std::pair<Id, bool>, Points> batches;
    for (const Point& point : points) {
      if (!known.try_emplace(point, none).second) continue;
      const uint64_t sources = code_.sources(point);
      const bool shared = (sources & Value::from_lane) == 0;
      batches[{code_.scope(point), shared}].push_back(point);
      usage[id].points += code_.trips(code_.scope(point)) / (shared ? group_.lanes : 1);
      usage[id].sources |= sources;
    }
    code_.spend(std::ssize(points) / 4);
    for (const auto& [key, batch] : batches) {
      const Stage& stage = work_.stages[id];
      if (stage.is_gemm()) usage[id].gemm_points.insert(usage[id].gemm_points.end(), batch.begin(), batch.end());
      const Ids values =
          stage.is_gemm() ? Ids(batch.size(), code_.zero(stage.type)) : evaluate(stage, batch, key.second);
      for (size_t i = 0; i < batch.size(); ++i) known[batch[i]] = values[i];
    }
    return each(points, [&](const Point& point) { return known[point]; });
  }

  Ids read(const Access& access, const Points& points) {
    const Points there = each(points, [&](const Point& point) { return through(access, point); });
    const Stage& source = work_.stages[access.source];
    if (!source.stored()) return compute(access.source, there);
    return each(there, [&](const Point& point) { return code_.load(source, point); });
  }

  Point through(const Access& access, const Point& point) {
    Point result;
    for (int i = 0; i < access.origin.size(); ++i) {
      Index& index = result.emplace_back(Index{none, access.origin[i]});
      for (size_t axis = 0; axis < point.size(); ++axis) index = code_.sum(index, point[axis], access.steps[axis][i]);
    }
    return result;
  }

  /// Where a stage that merges axes reads its operand.
  Point ungrouped(const Stage& stage, Point point) {
    const Point parts = code_.unravel(point[stage.axis], merged_extents(stage));
    point.insert(point.erase(point.begin() + stage.axis), parts.begin(), parts.end());
    return point;
  }

 private:
  /// For each of a batch's points, the taps of one round.
  using Taps = std::vector<Places>;

  template <class Item, class F>
  static auto each(const std::vector<Item>& items, const F& function) -> std::vector<std::invoke_result_t<F, Item>> {
    std::vector<std::invoke_result_t<F, Item>> results;
    results.reserve(items.size());
    for (const Item& item : items) results.push_back(function(item));
    return results;
  }

  Ids evaluate(const Stage& stage, const Points& points, bool shared) {
    switch (stage.kind) {
      case StageKind::iota:
        return each(points, [&](const Point& point) { return code_.as_value(point[0]); });
      case StageKind::pad:
        return pad(stage, points);
      case StageKind::regroup:
        return read(stage.operands[0], each(points, [&](const Point& point) { return ungrouped(stage, point); }));
      case StageKind::fold:
        return fold(stage, points);
      case StageKind::join:
        return join(stage, points);
      case StageKind::gather:
        return gather(stage, points);
      case StageKind::scatter:
        return scatter(stage, points);
      case StageKind::compute:
        return stage.kernel->reduces() ? reduce(stage, points, shared) : map(stage, points);
      default:
        return read(stage.operands[0], points);
    }
  }

  /// Whether a fault at a point counts. A tile may stick out of a stage, or out of the slice of it that is read.
  Id is_needed(const Stage& stage, Point point) {
    const Box box = with_taps(stage, work_.needed_of(stage));
    for (size_t axis = 0; axis < point.size(); ++axis) point[axis] = point[axis] + -box[axis].begin;
    return code_.inside(point, extents_of(box));
  }

  /// For each point, its value in each operand.
  std::vector<Ids> inputs_at(const Stage& stage, const Points& points) {
    std::vector<Ids> inputs(points.size());
    for (const Access& access : stage.operands) {
      const Ids values = read(access, points);
      for (size_t i = 0; i < points.size(); ++i) inputs[i].push_back(values[i]);
    }
    return inputs;
  }

  Ids map(const Stage& stage, const Points& points) {
    const std::vector<Ids> inputs = inputs_at(stage, points);
    const Trace& trace = work_.trace(*stage.kernel, stage.slot);
    Ids values;
    for (size_t i = 0; i < points.size(); ++i) {
      values.push_back(play(code_, trace, inputs[i], [&] { return is_needed(stage, points[i]); }));
    }
    return values;
  }

  /// The operand's value at each place that is wanted, and else `other`.
  Ids read_where(const Stage& stage, Places places, Id other) {
    const Access& access = stage.operands[0];
    if (const Stage& source = work_.stages[access.source]; source.stored() && other != none) {
      for (Place& place : places)
        place = {through(access, place.point), code_.inside(place.point, stage.operand_extents)};
      return code_.load_where(source, places, other);
    }
    Ids results(places.size(), other);
    Points points;
    for (const Place& place : places) {
      if (place.wanted != nowhere) points.push_back(place.point);
    }
    const Ids values = read(access, points);
    for (size_t i = 0, next = 0; i < places.size(); ++i) {
      if (places[i].wanted != nowhere) results[i] = code_.select(places[i].wanted, values[next++], other);
    }
    return results;
  }

  Ids pad(const Stage& stage, const Points& points) {
    const bool constant = stage.mode == PadMode::constant;
    const Places places = each(points, [&](Point point) {
      Id wanted = always;
      for (int axis = 0; axis < stage.rank; ++axis) {
        const int64_t extent = stage.operand_extents[axis];
        if (stage.before[axis] == 0 && stage.extents[axis] == extent) continue;
        point[axis] = code_.border(stage.mode, point[axis] + -stage.before[axis], extent);
        if (constant) wanted = code_.both(wanted, code_.within(point[axis], extent));
      }
      return Place{point, wanted};
    });
    if (!constant) return read_where(stage, places, none);
    return read_where(stage, places,
                      work_.stays_zero(stage.slot) ? code_.zero(stage.type) : code_.constant(stage.slot, stage.type));
  }

  /// Each operand is read in a branch, so that a thread loads only from the one that its points are in.
  Ids join(const Stage& stage, const Points& points) {
    Ids results(points.size(), code_.zero(stage.type));
    for (size_t operand = 0; operand < stage.operands.size(); ++operand) {
      const Range span = stage.spans[operand];
      std::map<Id, std::vector<size_t>> branches;
      for (size_t i = 0; i < points.size(); ++i)
        branches[code_.within(points[i][stage.axis] + -span.begin, span.size())].push_back(i);
      branches.erase(nowhere);
      for (const auto& [condition, members] : branches) {
        const double share = static_cast<double>(span.size()) / static_cast<double>(stage.extents[stage.axis]);
        const Id branch = condition == always ? none : code_.open_branch(code_.scope(points[0]), condition, share);
        Points there;
        for (const size_t i : members) {
          Index& index = there.emplace_back(points[i])[stage.axis];
          if (branch == none) continue;
          index = code_.assuming_within(branch, index + -span.begin, span.size()) + span.begin;
          code_.carry(branch, results[i]);
        }
        Ids values = read(stage.operands[operand], there);
        if (branch != none) values = code_.close_loop(branch, values);
        for (size_t i = 0; i < members.size(); ++i) results[members[i]] = values[i];
      }
    }
    return results;
  }

  Ids gather(const Stage& stage, Points points) {
    const Ids indices = read(stage.operands[1], points);
    const int64_t extent = stage.spans[0].size();
    // Each index is then at fault, and must still be checked.
    if (extent == 0)
      return each(indices, [&](Id index) { return code_.formula(register_type(stage.type), "#", {index}); });
    for (size_t i = 0; i < points.size(); ++i) points[i][stage.axis] = code_.from_value(indices[i], extent);
    Ids values = read(stage.operands[0], points);
    // So must one that makes no difference.
    for (size_t i = 0; i < points.size() && !stage.operands[0].moves_along(stage.axis); ++i)
      values[i] = code_.formula(register_type(stage.type), "((void)#, #)", {indices[i], values[i]});
    return values;
  }

  /// Each output looks through the few updates of its line.
  Ids scatter(const Stage& stage, const Points& points) {
    Ids results = read(stage.operands[0], points);
    Points updates = points;
    for (int64_t update = 0; update < stage.spans[1].size(); ++update) {
      for (Point& point : updates) point[stage.axis] = {none, update};
      const Ids indices = read(stage.operands[1], updates);
      Ids values = read(stage.operands[2], updates);
      for (size_t i = 0; i < points.size(); ++i) {
        if (const Kernel* add = stage.kernel->combine)
          values[i] = play(code_, work_.trace(*add, 0), {results[i], values[i]}, [] { return nowhere; });
        const Id hit = code_.formula(Type::truth, "# == #", {indices[i], code_.as_value(points[i][stage.axis])});
        results[i] = code_.select(hit, values[i], results[i]);
      }
    }
    return results;
  }

  /// Each output gathers the taps that land on it. They are evenly spaced, and the first follows from its position.
  Ids fold(const Stage& stage, const Points& points) {
    const Folding folding = stage.foldings[0];  // a GPU's plan has no fold of several axes
    const int axis = folding.axis;
    const int64_t common = std::gcd(folding.step, folding.dilation);
    const int64_t step = folding.step / common;
    const int64_t dilation = folding.dilation / common;
    const int64_t taps = stage.extents.back();
    const Id zero = code_.zero(stage.type);
    if (taps == 0) return Ids(points.size(), zero);
    int64_t inverse = 1;
    while (inverse * dilation % step != 1 % step) ++inverse;

    const int64_t landings = ceil_div(taps, step);
    const Tiling tiling{{{stage.rank, landings, landings <= unroll_budget(points, work_.target) ? landings : 1}}};
    const Rounds rounds(code_, code_.scope(points[0]), tiling, 1, 0, work_.target.chunk_rounds);
    const Taps all = each(points, [&](Point point) {
      const Indices::Division position = code_.divide(point[axis], common);
      const Index first = code_.divide(code_.sum({}, position.quotient, inverse), step).remainder;
      const Index last_window =
          code_.divide(dilation == 1 ? position.quotient : code_.sum(position.quotient, first, -dilation), step)
              .quotient;
      point.emplace_back();
      Places places = rounds.places(point);
      for (auto& [at, wanted] : places) {
        at[axis] = code_.sum(last_window, at.back(), -dilation);
        at.back() = code_.sum(first, at.back(), step);
        wanted =
            code_.both(code_.both(wanted, code_.within(position.remainder, 1)),
                       code_.both(code_.within(at[axis], stage.operand_extents[axis]), code_.within(at.back(), taps)));
      }
      return places;
    });
    const Trace& add = work_.trace(*stage.kernel, 0);
    return accumulate(stage, rounds, all, zero, add, [&] { return std::cref(add); });
  }

  Ids reduce(const Stage& stage, const Points& points, bool shared) {
    const Id identity = code_.constant(stage.slot, stage.type);
    if (stage.taps() == 0) return Ids(points.size(), identity);
    const bool together = shared && group_.lanes > 1 && 2 * stage.taps() >= group_.lanes;
    Tiling tiling = Tiling::over(stage.extents, stage.schedule.order, stage.rank, stage.extents.size());
    if (together) tiling = group_.tiled(tiling);
    if (!together && !stage.is_split())
      tiling = unrolled(work_.stages, stage, tiling, unroll_budget(points, work_.target));

    const int64_t lanes = together ? group_.lanes : 1;
    const int64_t parts = !stage.is_split() ? 1 : stage.extents[stage.rank - 1];
    const int64_t in_registers =
        together && !stage.is_split() ? std::min(ThreadGroup::row_registers, unroll_budget(points, work_.target)) : 0;
    const Rounds rounds(code_, code_.scope(points[0]), tiling, lanes * parts, in_registers, work_.target.chunk_rounds);
    const Taps taps = each(points, [&](Point point) {
      const Index worker = code_.sum(together ? lane_ : Index{}, parts > 1 ? point.back() : Index{}, lanes);
      point.resize(stage.extents.size());
      return rounds.places(point, worker);
    });
    // A branch in a loop would keep the loads of its rounds from overlapping.
    if (sums_float_squares(stage) && tiling.tiles() == 1 && lanes * parts == 1) return squares(stage, taps, identity);
    const auto merge = [&] { return std::cref(work_.trace(*stage.kernel->merge, stage.slot)); };
    Ids totals = accumulate(stage, rounds, taps, identity, work_.trace(*stage.kernel, stage.slot), merge);
    for (size_t i = 0; together && i < totals.size(); ++i) {
      totals[i] = group_.merged(code_, totals[i], merge(), [&] { return is_needed(stage, points[i]); });
    }
    return totals;
  }

  Ids squares(const Stage& stage, const Taps& taps, Id identity) {
    return each(taps, [&](const Places& own) {
      const std::vector<Ids> inputs = inputs_at(stage, each(own, [](const Place& place) { return place.point; }));
      return play_squares(code_, stage, work_.trace(*stage.kernel, stage.slot), inputs, identity);
    });
  }

  /// Runs the rounds. `step` takes a tap's inputs and the total; `merge()` takes a partial result and the total.
  Ids accumulate(const Stage& stage, const Rounds& rounds, const Taps& taps, Id identity, const Trace& step,
                 const auto& merge) {
    std::vector<Ids> carried;
    for (const Id counter : rounds.counters) {
      carried.push_back(each(taps, [&](const Places& /*taps*/) { return code_.carry(counter, identity); }));
    }
    Ids totals = carried.empty() ? Ids(taps.size(), identity) : carried.back();

    // Tap by tap, so that neighbours use a loaded row while it is in registers.
    Points points;
    std::vector<std::pair<size_t, Id>> owners;
    for (size_t tap = 0; tap < taps[0].size(); ++tap) {
      for (size_t i = 0; i < taps.size(); ++i) {
        if (taps[i][tap].wanted == nowhere) continue;
        points.push_back(taps[i][tap].point);
        owners.emplace_back(i, taps[i][tap].wanted);
      }
    }
    std::vector<Ids> inputs = inputs_at(stage, points);
    for (size_t i = 0; i < points.size(); ++i) {
      const Id wanted = owners[i].second;
      Id& total = totals[owners[i].first];
      inputs[i].push_back(total);
      const auto real = [&] { return code_.both(wanted, is_needed(stage, points[i])); };
      total = code_.select(wanted, play(code_, step, inputs[i], real), total);
    }

    for (auto depth = std::ssize(carried) - 1; depth >= 0; --depth) {
      totals = code_.close_loop(rounds.counters[depth], totals);
      for (size_t i = 0; depth > 0 && i < totals.size(); ++i) {
        totals[i] = play(code_, merge(), {totals[i], carried[depth - 1][i]}, [] { return nowhere; });
      }
    }
    return totals;
  }

  Work& work_;
  Memory& code_;
  ThreadGroup group_;
  Index lane_;
  std::map<int, std::map<Point, Id>> known_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
