// How time grows with the window, the input, the threads and the number of shapes, and what a tiny expression costs.
#include <pleat/pleat.hpp>
// After pleat, which quiets g++ 12 about its own intrinsics.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>

#include "layers.hpp"

using namespace pleat;

namespace {

using Call = std::function<void()>;

constexpr int rounds = 15;
constexpr int usual_repeats = 3;

/// The median seconds of two calls, which take turns.
std::array<double, 2> seconds_of(const std::array<Call, 2>& calls, int repeats = usual_repeats) {
  std::array<std::array<double, rounds>, 2> times{};
  for (int round = 0; round < rounds; ++round) {
    for (int which = 0; which < 2; ++which) {
      calls[which]();  // wakes the threads, and fills the caches
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < repeats; ++i) calls[which]();
      times[which][round] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
    }
  }
  for (auto& each : times) std::sort(each.begin(), each.end());
  return {times[0][rounds / 2], times[1][rounds / 2]};
}

Call writing(const Expression auto& x) {
  return [x, output = x.clone()] { output.copy_(x); };
}

Call on_threads(int count, const Call& call) {
  return [=] {
    const int before = get_num_threads();
    set_num_threads(count);
    call();
    set_num_threads(before);
  };
}

void report(const char* name, const Call& first, const Call& second) {
  const auto [a, b] = seconds_of({first, second});
  std::printf("| %-48s | %8.2f ms | %8.2f ms | %5.2fx |\n", name, a * 1e3, b * 1e3, a / b);
}

void rolling(const char* name, const auto& statistic) {
  const Tensor series = randn(4'000'000) + 1e4;
  report(name, writing(statistic(series.unfold(0, 1000, 1))), writing(statistic(series.unfold(0, 50, 1))));
}

void threads(const char* name, const Expression auto& layer) {
  const Call call = writing(layer);
  report(name, on_threads(1, call), on_threads(2, call));
}

/// A rolling z-score of series of about 2000 to 3000 elements. Their lengths are so far apart that each call has new
/// ones.
void ragged_series() {
  constexpr int calls = rounds * (1 + usual_repeats);
  const Tensor series = cast<double>(randn(2000 + 16 * calls));
  const auto scores = [=](int64_t shortest, int64_t growth) {
    for (int64_t i = 0; i < 16; ++i) eval(layers::rolling_zscore(series.narrow(0, 0, shortest + growth * i)));
  };
  const Call of_one = [&] { scores(2500, 0); };
  int64_t shortest = 2000;
  report(
      "16 series: of new lengths, of one", [&] { scores(shortest++, calls); }, of_one);
  report(
      "16 series: of known lengths, of one", [&] { scores(2000, calls); }, of_one);
}

/// A hundred training steps of a small network, each on the next batch of a table that is normalised.
void batches() {
  const auto lazy = (cast<float>(randint<uint8_t>(0, 256, 200'000, 64)) - 128) / 64;
  const Tensor stored = lazy;
  const std::array<Tensor<float, 2>, 2> weights{randn(64, 64), randn(64, 10)};
  const auto steps = [&](const auto& table) {
    return [&, first = int64_t{0}]() mutable {
      for (int step = 0; step < 100; ++step, first += 32) {
        const auto batch = table.narrow(0, first, 32);
        grad([&](const auto& w) { return matmul(matmul(batch, w[0]).relu(), w[1]).square().mean(); }, weights);
      }
    };
  };
  report("100 batches: of a lazy table, of a stored one", steps(lazy), steps(stored));
}

void periodic_stencil() {
  const Tensor u = rand(2048, 2048), wide = rand(2050, 2050);
  const Slice before{0, -2}, inner{1, -1}, after{2};
  report("A stencil: of rolls, of slices", writing(u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1)),
         writing(wide(before, inner) + wide(after, inner) + wide(inner, before) + wide(inner, after)));
}

/// Small layers, while another thread spins.
void busy_core() {
  const Call layer = writing(rand(200, 256).softmax(1));
  const Call many = [&] {
    for (int i = 0; i < 1000; ++i) layer();
  };
  std::atomic<bool> is_done = false;
  std::thread other([&] {
    while (!is_done) continue;
  });
  report("Beside a busy core: all threads, one", many, on_threads(1, many));
  is_done = true;
  other.join();
}

void tiny_expression() {
  const Tensor a = randn(16), b = randn(16), c = randn(16), out = empty(16);
  const auto theirs = [](const auto& x) { return Eigen::Map<Eigen::ArrayXf>(x.data(), x.numel()); };
  const auto [ours, eigen] =
      seconds_of({[&] { out.copy_(a * b + c); }, [&] { theirs(out) = theirs(a) * theirs(b) + theirs(c); }}, 100'000);
  std::printf("| %-48s | %8.0f ns | %8.0f ns |        |\n", "`a * b + c` on 16 elements: pleat, Eigen", ours * 1e9,
              eigen * 1e9);
}

}  // namespace

int main() {
  std::printf("| %-48s | %11s | %11s | %6s |\n| --- | --: | --: | --: |\n", "", "first", "second", "ratio");
  rolling("Rolling sum: windows of 1000, of 50", [](const auto& w) { return w.sum(-1); });
  rolling("Rolling mean: windows of 1000, of 50", [](const auto& w) { return w.mean(-1); });
  rolling("Rolling variance: windows of 1000, of 50", [](const auto& w) { return w.var(-1); });
  rolling("Rolling minimum: windows of 1000, of 50", [](const auto& w) { return w.amin(-1); });
  rolling("Rolling maximum: windows of 1000, of 50", [](const auto& w) { return w.amax(-1); });
  report("local_norm: 750 MB, 75 MB", writing(layers::local_norm(randn(1, 3, 512, 512).repeat(240, 1, 1, 1).eval())),
         writing(layers::local_norm(randn(24, 3, 512, 512))));
  threads("bilateral: 1 thread, 2", layers::bilateral(rand(1, 1, 1024, 1024), rand(5, 5)));
  threads("conv3x3: 1 thread, 2", layers::conv3x3(randn(8, 64, 56, 56), randn(64, 64, 3, 3), randn(64)));
  ragged_series();
  batches();
  periodic_stencil();
  tiny_expression();
  busy_core();
}
