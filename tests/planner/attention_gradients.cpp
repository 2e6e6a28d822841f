// The gradient of attention in blocks, against plain loops and against the plan that stores the scores.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "support/plans.hpp"

using namespace test;

namespace {

using Heads = Lazy<float, 3>;
using StoredHeads = Tensor<float, 3>;
using Triple = std::tuple<Heads, Heads, Heads>;
using OfScores = std::function<Heads(const Heads&)>;

Heads weights_of(const Heads& q, const Heads& k, const OfScores& mask) {
  return Heads(mask(matmul(q, k.mT()))).softmax(2);
}

Triple gradients_under(const OfScores& mask, const Heads& g, const Heads& q, const Heads& k, const Heads& v) {
  const auto attention = [&](const Heads& a, const Heads& b, const Heads& c) {
    return matmul(weights_of(a, b, mask), c);
  };
  return vjp(attention, g, q, k, v);
}

int64_t count_block_nests(const auto& results, const detail::CpuTarget& target) {
  return std::ranges::count_if(plan_of(results, target)->nests, &detail::LoopNest::is_in_blocks);
}

/// The gradients for scores of `q k / 2` where `seen`, and `hidden` elsewhere. One head of keys may serve all queries.
auto gradients_by_loops(const Tensor<bool, 2>& seen, double hidden, const std::array<StoredHeads, 4>& tensors) {
  const auto [g, q, k, v] = std::apply([](const auto&... x) { return std::tuple{x.contiguous()...}; }, tensors);
  std::array sums{zeros<double>(q.shape()).eval(), zeros<double>(k.shape()).eval(), zeros<double>(v.shape()).eval()};
  const auto row = [](auto& x, int64_t head, int64_t i) {
    return std::span(x.data() + (head % x.size(0) * x.size(1) + i) * x.size(2), x.size(2));
  };
  const auto dot = [](auto a, auto b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); };
  const auto add = [](auto to, double factor, auto x) {
    for (size_t c = 0; c < x.size(); ++c) to[c] += factor * x[c];
  };
  const int64_t keys = k.size(1);
  for (int64_t h = 0; h < q.size(0); ++h) {
    for (int64_t i = 0; i < q.size(1); ++i) {
      const bool* const sees = seen.data() + i * keys;
      std::vector<double> weights(keys);
      for (int64_t j = 0; j < keys; ++j) weights[j] = sees[j] ? dot(row(q, h, i), row(k, h, j)) / 2 : hidden;
      const double top = std::ranges::max(weights);
      double total = 0;
      double mean = 0;
      for (double& weight : weights) total += weight = std::exp(weight - top);
      for (int64_t j = 0; j < keys; ++j) mean += (weights[j] /= total) * dot(row(g, h, i), row(v, h, j));
      for (int64_t j = 0; j < keys; ++j) {
        const double score = sees[j] ? weights[j] * (dot(row(g, h, i), row(v, h, j)) - mean) / 2 : 0;
        add(row(sums[0], h, i), score, row(k, h, j));
        add(row(sums[1], h, j), score, row(q, h, i));
        add(row(sums[2], h, j), weights[j], row(g, h, i));
      }
    }
  }
  return std::tuple{cast<float>(sums[0]).eval(), cast<float>(sums[1]).eval(), cast<float>(sums[2]).eval()};
}

void check_all(const auto& found, const auto& expected) {
  const auto check = [](const auto& a, const auto& b) { CHECK(allclose(a, b, 1e-3, 1e-4, true)); };
  check(std::get<0>(found), std::get<0>(expected));
  check(std::get<1>(found), std::get<1>(expected));
  check(std::get<2>(found), std::get<2>(expected));
}

/// The same tokens, from a picture whose two axes the planner cannot merge. A prime length has only one.
Heads as_pixels(const Heads& x) {
  int64_t rows = 9;
  while (x.size(1) % rows != 0) --rows;
  return (x.reshape(x.size(0), rows, -1, x.size(2)) + zeros(rows, 1, 1).eval()).reshape(x.shape());
}

/// Normal numbers, in any of three layouts.
StoredHeads heads_of(Random& random, int64_t heads, int64_t length, int64_t width) {
  if (random.one_in(3)) return randn(length, heads, width).eval().transpose(0, 1);
  if (random.one_in(3)) return randn(heads, width, length).eval().transpose(1, 2);
  return randn(heads, length, width);
}

}  // namespace

TEST_CASE("the gradient of attention in blocks agrees with plain loops") {
  Random random(1);
  manual_seed(1);
  for (int trial = 0; trial < 60; ++trial) {
    INFO("trial ", trial);
    const int64_t heads = random.between(1, 3);
    const int64_t key_heads = random.one_in(3) ? 1 : heads;
    const int64_t queries = random.between(64, 120);
    const int64_t keys = random.between(64, 120);
    const int64_t width = random.between(4, 8);
    const int64_t value_width = random.between(4, 8);
    const std::array tensors{heads_of(random, heads, queries, value_width), heads_of(random, heads, queries, width),
                             heads_of(random, key_heads, keys, width), heads_of(random, key_heads, keys, value_width)};
    if (const StoredHeads& spoilt = tensors[random.below(4)]; random.one_in(3))
      spoilt(0, random.below(64), 0) = test::nan;

    // Some bands leave queries without a key.
    const auto lag = arange(queries).unsqueeze(1) - arange(keys);
    const Lazy<bool, 2> band = (lag >= -random.below(20)) & (lag < random.between(20, 150));
    const Lazy<bool, 2> seen = random.one_in(2) ? Lazy<bool, 2>(band.eval()) : band;
    const double hidden = random.one_in(3) ? -1e9 : -inf;
    const bool are_pixels = random.one_in(2);
    const auto attention = [&](const Heads& q, const Heads& k, const Heads& v) {
      const auto tokens = [&](const Heads& x) { return are_pixels ? as_pixels(x) : x; };
      const auto mask = [&](const Heads& s) -> Heads { return where(seen, s / 2, hidden); };
      return matmul(weights_of(tokens(q), tokens(k), mask), tokens(v));
    };
    const Triple gradients = vjp(attention, tensors[0], tensors[1], tensors[2], tensors[3]);
    const detail::CpuTarget target = small_chunks(!random.one_in(4));
    CHECK_EQ(count_block_nests(gradients, target), 1);
    check_all(eval_for(target, gradients), gradients_by_loops(seen.contiguous(), hidden, tensors));
  }
}

TEST_CASE("the gradient of attention is right whichever axis of whichever tensor is broadcast") {
  manual_seed(3);
  const Tensor<bool, 2> seen = ones<bool>(90, 90);
  for (int which = 0; which < 4; ++which) {
    for (int axis = 0; axis < 3; ++axis) {
      INFO("tensor ", which, ", axis ", axis);
      std::array<StoredHeads, 4> tensors{randn(2, 90, 6), randn(2, 90, 6), randn(2, 90, 6), randn(2, 90, 6)};
      tensors[which] = tensors[which].narrow(axis, 0, 1).expand(2, 90, 6);
      const auto& [g, q, k, v] = tensors;
      const Triple gradients = gradients_under([](const Heads& s) -> Heads { return s / 2; }, g, q, k, v);
      check_all(eval_for(small_chunks(), gradients), gradients_by_loops(seen, 0, tensors));
    }
  }
}

TEST_CASE("the diagonal of a product that takes a softmax is no part of a gradient") {
  manual_seed(4);
  const Tensor q = randn(300, 8);
  const Tensor k = randn(300, 8);
  const auto weights = randn(300, 300).softmax(1);
  const auto agreement = matmul(matmul(q, k.t()).softmax(1), weights.t()).diagonal();
  const auto [found, result] = eval(agreement, matmul(weights, randn(300, 8)));
  CHECK(allclose(found, (matmul(q, k.t()).softmax(1).eval() * weights.eval()).sum(1), 1e-4, 1e-6));
}

TEST_CASE("blocks change no gradient, whatever surrounds the softmax") {
  manual_seed(2);
  const StoredHeads x = randn(2, 90, 6);
  const Tensor table = randn(2, 179);
  const Lazy<int64_t, 2> lag = arange(90).unsqueeze(1) - arange(90);
  const auto causal = [&](const Heads& s) -> Heads { return s.masked_fill(lag < 0, -inf); };
  const auto attend = [&](const Heads& q, const Heads& k, const Heads& v, const OfScores& mask) -> Heads {
    return matmul(weights_of(q, k, mask), v);
  };
  const auto check = [&](int nests, const std::function<Heads(const Heads&, const Heads&, const Heads&)>& layer) {
    const auto loss = [&](const Heads& q, const Heads& k, const Heads& v) { return layer(q, k, v).square(); };
    const Triple gradients = vjp(loss, x.cos(), x, x.flip(1).eval(), x.sin().eval());
    CHECK_EQ(count_block_nests(gradients, {}), 0);
    CHECK_EQ(count_block_nests(gradients, small_chunks()), nests);
    check_all(eval_for(small_chunks(), gradients), eval_for({}, gradients));
  };
  for (const OfScores& mask : std::vector<OfScores>{
           [&](const Heads& s) { return s; }, [&](const Heads& s) { return causal(5 * (s / 5).tanh()); },
           [&](const Heads& s) { return causal(s.mT()); },
           [&](const Heads& s) { return s / 2 + full(-inf, 90, 90).triu(1); },
           [&](const Heads& s) { return causal(s + table.unfold(1, 90, 1).flip(1)); },
           [&](const Heads& s) { return causal(s + table(0)(lag + 89)); },
           [&](const Heads& s) { return causal(s / (lag + 60)); },  // a hidden 0 / 0
       })
    check(1, [&](const Heads& q, const Heads& k, const Heads& v) { return attend(q, k, v, mask); });

  check(1, [&](const Heads& q, const Heads& /*k*/, const Heads& v) {
    const Heads scaled = q / 2;
    return attend(scaled, scaled, v, causal);
  });
  // Layers in turn, layers side by side, and values that need an earlier layer.
  check(3, [&](const Heads& q, const Heads& k, const Heads& v) {
    const Heads first = attend(q, k, v, causal);
    return attend(first, k, attend(k, q, first, causal), causal);
  });
  // These need whole rows or columns, or read the weights in other ways.
  check(0, [&](const Heads& q, const Heads& k, const Heads& v) {
    return attend(q, k, v, [&](const Heads& s) -> Heads { return s + s.mT(); });
  });
  check(0, [&](const Heads& q, const Heads& k, const Heads& v) -> Heads {
    const Heads weights = weights_of(q, k, causal);
    return matmul(weights, matmul(weights, v));
  });
  check(0, [&](const Heads& q, const Heads& k, const Heads& v) -> Heads {
    const Heads weights = weights_of(q, k, causal);
    return matmul(weights, v + weights.detach().sum(1).unsqueeze(2));
  });
  // Here the incoming gradient needs one of the products that would share its blocks.
  check(0, [&](const Heads& q, const Heads& k, const Heads& v) -> Heads {
    const Heads weights = weights_of(q, k, causal);
    return matmul(weights, v) + matmul(weights.mT(), k).detach();
  });
}

TEST_CASE("the gradient of attention computes each score twice, and few of those that are masked") {
  std::atomic<int64_t> count = 0;
  const auto counted = [&](const Heads& x) -> Heads { return map([&](float bias) { return ++count, bias; }, x); };
  const StoredHeads x = sample(1, 2048, 16);
  const Heads bias = counted(sample(1, 2048, 2048));
  const Lazy<int64_t, 2> lag = arange(2048).unsqueeze(1) - arange(2048);
  for (const auto& [window, share] : {std::pair{2048, 0.6}, {100, 0.25}}) {
    const auto mask = [&, window = window](const Heads& s) -> Heads {
      return where((lag >= 0) & (lag < window), s / 4 + bias, -inf);
    };
    eval_for({}, gradients_under(mask, x, x, x, x));
    CHECK_LE(count.exchange(0), 2 * share * 2048 * 2048);
  }
  eval_for({}, gradients_under([&](const Heads& s) -> Heads { return s / 4 + bias; }, x, x, x, x));
  CHECK_EQ(count, 2 * 2048 * 2048);
}

TEST_CASE("the gradient of attention has the same bits on any number of threads") {
  const StoredHeads x = randn(3, 1000, 16);
  const Triple gradients = gradients_under([](const Heads& s) { return s; }, x.cos(), x, x.flip(1), x.sin());
  CHECK_EQ(count_block_nests(gradients, {}), 1);
  const int threads = get_num_threads();
  set_num_threads(1);
  const auto [dq, dk, dv] = eval_for({}, gradients);
  set_num_threads(5);
  const auto [q_again, k_again, v_again] = eval_for({}, gradients);
  set_num_threads(threads);
  CHECK(equal(dq, q_again));
  CHECK(equal(dk, k_again));
  CHECK(equal(dv, v_again));
}

TEST_CASE("blocks also take the products that would be split for their long sums") {
  const auto gradients = [](int64_t heads, int64_t queries, int64_t keys) {
    return gradients_under([](const Heads& s) { return s; }, empty(heads, queries, 64), empty(heads, queries, 64),
                           empty(1, keys, 64), empty(1, keys, 64));
  };
  CHECK_EQ(count_block_nests(gradients(8, 1024, 1024), {}), 1);
  CHECK_EQ(count_block_nests(gradients(1, 300, 60'000), {}), 1);
}

TEST_CASE("a loss that drops the first rows of attention has the plan of one that drops the last") {
  const Tensor q = empty(2, 1024, 32), k = empty(2, 1024, 32), v = empty(2, 1024, 32);
  const auto plan_from = [&](int64_t first) {
    const auto loss = [&](const auto& a, const auto& b, const auto& c) {
      return nn::scaled_dot_product_attention(a, b, c, {.is_causal = true}).narrow(1, first, 768).square().sum();
    };
    const auto [dq, dk, dv] = vjp(loss, ones(1).sum(), q, k, v);
    return explain(dq, dk, dv);
  };
  CHECK_EQ(plan_from(256).passes, plan_from(0).passes);
  CHECK_EQ(plan_from(256).temporary_bytes, plan_from(0).temporary_bytes);
}

TEST_CASE("a second softmax of the weights is not taken for attention's own result") {
  const StoredHeads q = sample(1, 600, 16) / 4;
  const StoredHeads k = q.flip(1);
  const OfScores plain = [](const Heads& scores) { return scores; };
  const Heads twice = matmul(weights_of(q, k, plain).softmax(2), k);
  const auto [result, gradient] = eval(twice, std::get<0>(gradients_under(plain, q, q, k, k)));
  CHECK(allclose(result, twice, 1e-4, 1e-5));
}
