// The gradient of attention, in the way of FlashAttention. An online softmax leaves each row's statistics, and its
// result gives the mean that the softmax's gradient subtracts. No later step then needs a whole row, so the products
// that read the weights can share blocks of them (blocked_products.hpp).
//
//   before:  m[i] = amax(j) s[i, j];   r[i] = 1 / sum(j) exp(s[i, j] - m[i]);   p[i, j] = exp(s[i, j] - m[i]) * r[i]
//            y[i, c] = sum(j) p[i, j] * v[j, c];   dp[i, j] = sum(c) g[i, c] * v[j, c]
//            d[i] = sum(j) dp[i, j] * p[i, j]
//   after:   y[i, c], m[i], r[i] = sum(j) softmax(s[i, j]) * v[j, c];   p[i, j] = exp(s[i, j] - m[i]) * r[i]
//            d[i] = sum(c) g[i, c] * y[i, c]
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/schedule/blocked_products.hpp>
#include <pleat/passes/fuse_softmax.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The stages around a mean `d`. All accesses are from its points, whose taps are the keys.
struct AttentionGradient {
  int mean;
  Dims queries;  // the axes along which they share their keys
  int64_t width;
  Access weights;
  Softmax softmax;
  // These two have one more axis, which is their width.
  Access values;
  Access gradient;

  /// Blocks compute the scores twice. That is as fast as storing them if they are four times the size of the queries
  /// and the keys together.
  static bool is_worthwhile(int64_t queries, int64_t keys, int64_t width) {
    return queries * keys >= 4 * (queries + keys) * width;
  }

  /// There is one if the stage `id` is such a mean, of long rows and many.
  static std::optional<AttentionGradient> at(const Stages& stages, const std::vector<int>& readers, int id,
                                             const CpuTarget& target) {
    const Stage& mean = stages[id];
    if (!mean.sums_products() || mean.is_split() || mean.taps() <= target.chunk_taps) return std::nullopt;
    const auto moves_with_keys = [&](const Access& access) {
      return std::count(access.steps.begin() + mean.rank, access.steps.end() - 1, access.no_step()) <
             length(mean.tap_extents());
    };
    for (const int index : {0, 1}) {
      const std::optional<Softmax> softmax = SoftmaxPattern(stages, readers, mean).softmax_at(index);
      if (!softmax || softmax->is_rounded) continue;
      const Stage& product = stages[softmax->values.source];
      if (!product.is_gemm() || !product.sums_products() || product.taps() > target.chunk_taps || product.is_split() ||
          product.extents.size() != product.rank + 1)
        continue;
      std::vector<Access> factors = compose(softmax->values, product.operands);
      if (moves_with_keys(factors[1])) std::swap(factors[0], factors[1]);
      // The online softmax knows its columns by the values' steps.
      if (!factors[0].moves_along(mean.extents.size())) continue;
      Dims queries;
      int64_t rows = 1;
      for (int axis = 0; axis < mean.rank; ++axis) {
        if (factors[0].moves_along(axis)) continue;
        queries.push_back(axis);
        rows *= mean.extents[axis];
      }
      if (!moves_with_keys(factors[1]) && rows > target.chunk_taps && is_worthwhile(rows, mean.taps(), product.taps()))
        return {{id, queries, product.taps(), mean.operands[index], *softmax, factors[0], factors[1]}};
    }
    return std::nullopt;
  }
};

/// Takes the statistics, the mean and the result of attention from one online softmax, which it appends.
class OnlineStatistics {
 public:
  OnlineStatistics(Stages& stages, const AttentionGradient& attention, const CpuTarget& target)
      : stages_(stages), attention_(attention), target_(target), mean_(stages[attention.mean]) {}

  /// Returns the weights as a matrix for blocks, unless their axes are not the mean's.
  std::optional<BlockedProducts> rewrite() {
    const std::optional<Dims> weights = axes_of(attention_.weights);
    const std::optional<Dims> powers = axes_of(attention_.softmax.powers);
    if (!weights || !powers) return std::nullopt;
    add_online_softmax();
    stages_[attention_.softmax.powers.source].operands[1] = statistic(0, *powers);
    stages_[attention_.weights.source].operands[1] = statistic(1, *weights);
    for (int id = attention_.weights.source + 1; id < online_; ++id) replace_result(stages_[id], *weights);
    replace_mean();
    BlockedProducts blocks{attention_.weights.source, {}};
    for (int own = 0; own < weights->size(); ++own) {
      const int64_t axis = (*weights)[own];
      if (std::count(attention_.queries.begin(), attention_.queries.end(), axis) > 0) blocks.sides[0].push_back(own);
      if (axis >= keys_) blocks.sides[1].push_back(own);
    }
    return blocks;
  }

 private:
  std::optional<Dims> axes_of(const Access& access) const {
    const Stage& source = stages_[access.source];
    return source.rank == mean_.extents.size() ? permuted_axes(access, mean_.extents, source.shape()) : std::nullopt;
  }

  void add_online_softmax() {
    Stage online = mean_;
    online.extents.insert(online.rank++, attention_.width + softmax_statistics);
    online.operands = {attention_.softmax.scores, attention_.values};
    online.operands[0].steps.push_back(online.operands[0].no_step());
    for (Access& access : online.operands)
      std::rotate(access.steps.begin() + keys_, access.steps.end() - 1, access.steps.end());
    online.takes_softmax = online.gives_statistics = true;
    online.schedule = {.is_materialized = true};
    order_loops(stages_, online, target_);
    stages_.push_back(online);
  }

  /// Reads a column of the online softmax from the points of a stage that has these of the mean's axes.
  Access column(int64_t index, const Dims& axes) const {
    Access access{online_, scaled(unit_step(keys_ + 1, keys_), index), {}};
    for (const int64_t axis : axes)
      access.steps.push_back(axis < keys_ ? unit_step(keys_ + 1, static_cast<int>(axis)) : access.no_step());
    return access;
  }

  Access statistic(int index, const Dims& axes) const { return column(attention_.width + index, axes); }

  /// If a stage is the product of the weights with the values, it becomes a copy.
  void replace_result(Stage& stage, const Dims& weights) {
    const bool is_plain = stage.is_gemm() && stage.sums_products() && !stage.is_split();
    if (!is_plain || stage.rank != keys_ + 1) return;
    const int index = stage.operands[0].source == attention_.weights.source ? 0 : 1;
    const Access& read = stage.operands[index];
    if (read.source != attention_.weights.source) return;
    const std::optional<Dims> axes = permuted_axes(read, stage.extents, stages_[read.source].shape());
    if (!axes) return;
    Access result{online_, Dims(stage.rank, 0), std::vector(stage.rank, unit_step(stage.rank, keys_))};
    for (int axis = 0; axis < axes->size(); ++axis) {
      // The taps must be the keys, in their order.
      const int64_t own = (*axes)[axis];
      if (weights[axis] < keys_ ? own >= stage.rank : own != weights[axis] + 1) return;
      if (own < stage.rank) result.steps[own] = unit_step(stage.rank, static_cast<int>(weights[axis]));
    }
    const std::vector<Access> operands = compose(result, stages_[online_].operands);
    if (operands[1] != stage.operands[1 - index] || stage.size() != mean_.size() * attention_.width) return;
    Stage copy{StageKind::copy, stage.type, stage.shape(), stage.rank, {result}};
    copy.schedule = stage.schedule;
    stage = copy;
    reorder(stage);
  }

  void replace_mean() {
    Stage& mean = stages_[attention_.mean];
    mean.extents.resize(keys_);
    mean.extents.push_back(attention_.width);
    mean.operands = {attention_.gradient, identity_access(online_, keys_ + 1)};
    std::vector<Dims>& steps = mean.operands[0].steps;
    steps.erase(steps.begin() + keys_, steps.end() - 1);
    reorder(mean);
  }

  void reorder(Stage& stage) const {
    stage.schedule.is_pinned = false;
    order_loops(stages_, stage, target_);
  }

  Stages& stages_;
  const AttentionGradient& attention_;
  const CpuTarget& target_;
  Stage mean_;             // as it was
  int keys_ = mean_.rank;  // the first of their axes
  int online_ = static_cast<int>(stages_.size());
};

/// Rewrites each gradient of attention whose weights only products read, and returns those products.
inline std::vector<BlockedProducts> block_attention_gradients(Stages& stages, const CpuTarget& target) {
  std::vector<BlockedProducts> all;
  std::vector<int> readers = count_reads(stages);
  for (int id = 0; id < std::ssize(stages); ++id) {
    const std::optional<AttentionGradient> attention = AttentionGradient::at(stages, readers, id, target);
    if (!attention) continue;
    Stages trial = stages;
    rejoin_products(trial, attention->weights.source, target);
    std::optional<BlockedProducts> blocks = OnlineStatistics(trial, *attention, target).rewrite();
    if (!blocks || !find_products(trial, *blocks)) continue;
    const std::optional<std::vector<int>> members = stages_in_blocks(trial, *blocks, target);
    if (!members) continue;
    set_apart(trial, *blocks, *members);
    all.push_back(*blocks);
    if (const std::optional<std::vector<int>> ids = sort_with_blocks(trial, all)) {
      stages = std::move(trial);
      readers = count_reads(stages);
      id = (*ids)[id];
    } else {
      all.pop_back();
    }
  }
  return all;
}

}  // namespace pleat::PLEAT_DETAIL
