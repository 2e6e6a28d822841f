// Stages that one tile reads in several places: transposed, along both axes, or in the operands of a join.
#include <functional>
#include <pleat/cpu/schedule/demands.hpp>
#include <random>
#include <string>
#include <vector>

#include "support/plans.hpp"

using namespace test;

namespace {

using Grid = Lazy<float, 2>;

/// What the tiles of a nest really need, whatever the cost model expects. It follows an even sample of them.
class Census {
 public:
  explicit Census(const detail::LoopNest& nest) : nest_(nest), demands_(nest.stages.size()), held_(demands_.size()) {
    constexpr int64_t samples = 23;
    for (int64_t i = 0; i < samples; ++i) {
      // A stage keeps its box from the tile before.
      const int64_t tile = std::max<int64_t>(i * (nest.tiles - 1) / (samples - 1), 1) % nest.tiles;
      std::fill(held_.begin(), held_.end(), detail::Demand{});
      if (tile > 0) follow_tile(tile - 1, 0);
      follow_tile(tile, static_cast<double>(nest.tiles) / samples);
    }
  }

  double points = 0;
  int64_t largest_box = 0;

 private:
  void follow_tile(int64_t tile, double weight) {
    demand_tile(nest_, tile_of(nest_, tile), demands_);
    follow(detail::StageTiling::tile_loop, weight);
  }

  void follow(int loop, double weight) {
    for (const int id : nest_.members) {
      const detail::Stage& stage = nest_.stages[id];
      const detail::Demand own = demands_[id];
      if (nest_.tilings[id].loop != loop || !own.any) continue;
      if (const detail::Demand held = std::exchange(held_[id], own); held.any && held.box == own.box) continue;
      const int64_t size = detail::product(detail::extents_of(own.box));
      points += weight * static_cast<double>(size * stage.taps());
      if (!stage.stored()) largest_box = std::max(largest_box, size);
      if (nest_.tilings[id].inside.empty()) continue;
      for_each_chunk(stage, nest_.tilings[id], with_taps(stage, own.box), [&](const detail::Box& chunk) {
        demand_chunk(nest_, id, chunk, demands_);
        follow(id, weight);
      });
    }
  }

  const detail::LoopNest& nest_;
  std::vector<detail::Demand> demands_;
  std::vector<detail::Demand> held_;
};

/// Checks that the nests compute their stages about once, in boxes that fit scratch.
void check_tiles(const Expression auto& x, double most_repeats = 3) {
  INFO(explain(x));
  double needed = 0;
  double computed = 0;
  const auto plan = plan_of(x);
  for (const detail::LoopNest& nest : plan->nests) {
    const Census census(nest);
    CHECK_LE(census.largest_box, 1 << 20);
    computed += census.points;
    for (const int id : nest.members) needed += static_cast<double>(nest.stages[id].size() * nest.stages[id].taps());
  }
  CHECK_LE(computed, most_repeats * needed);
}

Grid distances(const Grid& a, const Grid& b) { return (a.unsqueeze(1) - b).square().sum(2); }

/// Checks that temporaries take at most 32 MB and a kilobyte for each point, and that scratch keeps to its limit.
void check_memory(int64_t points, const Expression auto&... xs) {
  const Plan plan = explain(xs...);
  INFO(points, " points\n", plan);
  CHECK_LE(plan.temporary_bytes, (32 << 20) + 1024 * points);
  CHECK_LE(plan.scratch_bytes, 4 << 20);
}

/// Some random steps on a square matrix, each of which reads two earlier results.
Grid tangled(const Grid& start, std::mt19937& random, std::string& story) {
  const int64_t side = start.size(0);
  std::vector<Grid> known{start.exp()};
  for (auto steps = 1 + random() % 4; steps > 0; --steps) {
    const Grid x = known.back();
    const Grid other = known[random() % known.size()];
    const auto axis = static_cast<int>(random() % 2);
    const auto place = static_cast<int64_t>(1 + random() % (side - 2));
    const std::vector<std::pair<const char*, std::function<Grid()>>> choices{
        {"transpose", [&] { return x + other.t(); }},
        {"softmax", [&] { return x * other.softmax(axis); }},
        {"centre", [&] { return x - other.mean(axis, keepdim); }},
        {"diagonal", [&] { return x / other.diagonal().unsqueeze(axis); }},
        {"pivot", [&] { return x - other.narrow(axis, place, 1); }},
        {"flip", [&] { return x + other.flip(axis); }},
        {"roll", [&] { return x + other.roll(place, axis); }},
        {"cumsum", [&] { return x + other.cumsum(axis); }},
        {"cat",
         [&] {
           return cat({x.narrow(axis, 0, place), start.narrow(axis, 0, side - place)}, axis);
         }},
    };
    const auto& [name, step] = choices[random() % choices.size()];
    story += detail::text(' ', name, ' ', axis);
    known.emplace_back(step().sqrt());
  }
  return known.back();
}

}  // namespace

TEST_CASE("a computed matrix that meets its transpose is not computed again for each tile") {
  for (const int64_t side : {1000, 3000, 4096}) {
    const auto z = empty(side, side).exp();
    check_tiles(z + z.t());
    const auto scale = z.diagonal().rsqrt();
    check_tiles(z * scale * scale.unsqueeze(1));
  }
  const auto cube = empty(208, 208, 208).exp();
  check_tiles(cube + cube.permute(1, 2, 0) + cube.permute(2, 0, 1));
}

TEST_CASE("rounds that read a first row, column or element are not computed from there to each tile") {
  for (const int64_t side : {400, 700, 1000}) {
    Grid paths = empty(side, side);
    Grid levels = paths;
    for (int64_t k = 0; k < 16; ++k) {
      paths = minimum(paths, paths.narrow(1, k, 1) + paths.narrow(0, k, 1));
      levels = (levels - levels(0, 0) / 2).abs();
    }
    check_tiles(paths, 1.25);
    check_tiles(levels, 1.25);
  }
}

TEST_CASE("each operand of a join counts, wherever it lies") {
  const Grid x = empty(3000, 3000);
  const Grid z = x.exp();
  for (const Grid& costly : std::vector<Grid>{z + z.t(), x.softmax(0), x - x.mean(0), x.cumsum(0)}) {
    for (size_t place = 0; place < 5; ++place) {
      std::vector<Grid> parts(5, x);
      parts[place] = costly;
      check_tiles(cat(parts));
    }
  }
}

TEST_CASE("random tangles of a matrix are computed about once") {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    const auto side = static_cast<int64_t>(1500 + random() % 4000);
    std::string story = detail::text(round, ": ", side);
    const Grid x = tangled(empty(side, side), random, story);
    INFO(story);
    check_tiles(x);
  }
}

TEST_CASE("the scores of all pairs take linear memory at any size, also when they are read in several places") {
  for (const int64_t points : {4000, 8000, 16'000, 30'000, 100'000}) {
    const Tensor a = empty(points, 3);
    const Tensor b = empty(points, 3);
    const auto chamfer = [](const Grid& p, const Grid& q) {
      const Grid d = distances(p, q);
      return d.amin(0).sum() + d.amin(1).sum();
    };
    const auto [of_a, of_b] = vjp(chamfer, tensor(1.0F), a, b);
    check_memory(points, of_a, of_b);

    const Grid d = distances(a, b);
    check_memory(points, d.amin(0), d.amin(1));
    check_memory(points, d.sqrt().std(1));
    check_memory(points, (d - (d - d.logsumexp(1, keepdim)).logsumexp(0, keepdim)).logsumexp(1));
    check_memory(points, ((d.softmax(1) + d.softmax(1).t()) * d).sum(1));
    check_memory(points, (d.exp().cumsum(1) * d).sum(1));
    check_memory(points, (d - d(points / 3)).amax(1));

    const auto windows = empty(points).unfold(0, 32, 1);
    const auto centred = windows - windows.mean(1, keepdim);
    check_memory(points, matmul(centred, centred.t()).triu(8).amax(0));
  }
  const Tensor clouds = empty(8, 1024, 3);
  const auto batched = (clouds.unsqueeze(2) - empty(8, 1, 1024, 3)).square().sum(3);
  check_memory(1024, batched.amin(1), batched.amin(2));
}
