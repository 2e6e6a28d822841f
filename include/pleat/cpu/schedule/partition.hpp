// The stages that are stored, which cut a plan into loop nests, and those that a careful user would store.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/schedule/fuse_additions.hpp>
#include <pleat/cpu/target.hpp>
#include <pleat/passes/fusion.hpp>
#include <span>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether a stage is too much work to compute in several nests. Maps are not, nor is merging the parts of a reduction.
inline bool is_heavy(const Stages& stages, const Stage& stage) {
  return stage.makes_whole_lines() || (stage.reduces() && !merges_parts(stages, stage));
}

/// Whether a stage works along an axis that is long and lies across its vectors, as the rows of a tall table do. A tile
/// that held whole lines in scratch would have room for only a sliver of them.
inline bool has_long_columns(const Stage& stage, const CpuTarget& target) {
  if (!stage.works_along_axis() || stage.kind == StageKind::join || stage.inner_axis() == stage.axis) return false;
  // Indices lose more by slivers than a scan does, because they read in no order.
  const int64_t longest = target.scratch_limit / cache_line / (stage.has_indices() ? 8 : 1);
  return std::max(stage.spans[0].size(), stage.spans.back().size()) > longest;
}

/// For each stage, whether it is small enough to store without a second thought. Overlapping windows and the scores of
/// all pairs are not: they are *huge*. The wide layers inside a block, which follow a product, may be larger than
/// others, up to a point.
inline std::vector<bool> ordinary_stages(const Stages& stages, const Target& target) {
  constexpr int64_t widest_layer = int64_t{1} << 25;
  const int64_t largest = largest_temporary(stages, target);
  std::vector<int64_t> products;  // for each stage, the size of the largest product that it is made from
  std::vector<bool> is_ordinary;
  for (const Stage& stage : stages) {
    int64_t product = stage.is_gemm() ? stage.size() : 0;
    for (const Access& access : stage.operands) product = std::max(product, products[access.source]);
    products.push_back(product);
    const int64_t most = std::max(largest, std::min({2 * product, 4 * largest, widest_layer}));
    is_ordinary.push_back(stage.kind != StageKind::iota && stage.size() <= most);
  }
  return is_ordinary;
}

/// A nest goes by the number of its first root.
class Partition {
 public:
  /// The buffer of a temporary, until it gets one of its own.
  static constexpr int some_buffer = std::numeric_limits<int>::max();

  /// It begins with each product and its operands stored, and what is needed in long columns, and with long chains cut
  /// into pieces.
  Partition(Stages& stages, const CpuTarget& target)
      : stages_(stages),
        is_ordinary_(ordinary_stages(stages, target)),
        readers_(stages.size()),
        roots_(stages.size()),
        nests_(stages.size()) {
    std::iota(nests_.begin(), nests_.end(), 0);
    for (int id = 0; id < std::ssize(stages); ++id) {
      const Stage& stage = stages[id];
      if (stage.schedule.is_in_blocks) {
        store(id);
        roots_[id].clear();
        continue;
      }
      for (const Access& access : stage.operands) {
        insert_sorted(readers_[access.source], id);
        if (stage.is_gemm()) store_operand(stage, access.source);
      }
      if (stage.is_gemm() || stage.must_be_stored()) store(id);
      if (has_long_columns(stage, target)) store_columns(id);
    }
    // A huge product may be computed in a sweep for each reduction or diagonal of it, or once in tiles of whole rows.
    for (const int id : summaries_of([&](int own) { return stages[own].is_gemm(); })) store(id);
    store_running_totals(target);
    cut_long_chains(target.nest_stages);
    group_outputs();
  }

  bool is_temporary(int id) const { return stages_[id].schedule.buffer == some_buffer; }

  bool is_ordinary(int id) const { return is_ordinary_[id]; }

  /// The roots of the nest `id`, or none if there is no such nest.
  const Roots& roots(int id) const { return roots_[id]; }

  void store(int id) {
    Stage& stage = stages_[id];
    if (stage.stored() || (stage.schedule.is_in_blocks && !stage.must_be_stored())) return;
    stage.schedule.buffer = some_buffer;
    stage.schedule.strides = dense_strides(stage, stage.extents);
    roots_[id] = {id};
  }

  void merge(int id) {
    stages_[id].unstore();
    roots_[id].clear();
  }

  /// Gives each root of a nest a nest of its own.
  void part_outputs(int id) {
    for (const int root : std::exchange(roots_[id], {})) {
      nests_[root] = root;
      roots_[root] = {root};
    }
  }

  /// The ordinary stages that read a huge one which `is_chosen`, directly or through other huge ones.
  std::vector<int> summaries_of(const auto& is_chosen) const {
    std::vector<int> summaries;
    std::vector<bool> is_reached(stages_.size());
    for (int id = 0; id < std::ssize(stages_); ++id) {
      const std::vector<Access>& operands = stages_[id].operands;
      const bool reads_one = std::any_of(operands.begin(), operands.end(),
                                         [&](const Access& access) { return is_reached[access.source]; });
      is_reached[id] = !is_ordinary(id) && (reads_one || is_chosen(id));
      if (reads_one && is_ordinary(id)) summaries.push_back(id);
    }
    return summaries;
  }

  /// The nests that read a stage, from memory or from scratch.
  std::vector<int> nests_reading(int id) const {
    std::vector<int> nests;
    std::vector<int> reached = readers_[id];
    for (size_t i = 0; i < reached.size(); ++i) {
      const int reader = reached[i];
      if (stages_[reader].stored()) {
        insert_sorted(nests, nests_[reader]);
      } else {
        for (const int next : readers_[reader]) insert_sorted(reached, next);
      }
    }
    return nests;
  }

  /// Of the stages that several nests need, the heavy ones and those with several readers, last first.
  std::vector<int> shared_stages() const {
    constexpr int none = -1;
    constexpr int several = -2;
    std::vector<int> needed_by(stages_.size(), none);
    std::vector<int> shared;
    for (auto id = static_cast<int>(stages_.size()) - 1; id >= 0; --id) {
      const Stage& stage = stages_[id];
      const bool heavy = is_heavy(stages_, stage);
      if (stage.schedule.is_in_blocks) continue;
      const bool is_new =
          !stage.stored() && needed_by[id] == several && is_ordinary(id) && (heavy || readers_[id].size() > 1);
      if (is_new) shared.push_back(id);
      // A shared map may well be merged into all its readers, and what it reads is then shared too.
      int nest = needed_by[id];
      if ((is_new || stage.is_root()) && (heavy || nest != several)) nest = nests_[id];
      for (const Access& access : stage.operands) {
        int& theirs = needed_by[access.source];
        theirs = theirs == none || theirs == nest ? nest : several;
      }
    }
    return shared;
  }

 private:
  /// A pad or a change of layout belongs to the layer that reads it. Even windows are stored if they are far smaller
  /// than the product, which would otherwise have to be.
  void store_operand(const Stage& product, int id) {
    const auto only_moves = [](const Stage& stage) {
      return stage.kind == StageKind::pad || stage.kind == StageKind::copy || stage.kind == StageKind::regroup;
    };
    while (!stages_[id].stored() && only_moves(stages_[id])) id = stages_[id].operands[0].source;
    if (is_ordinary(id) || stages_[id].size() <= product.size() / 64) store(id);
  }

  /// Stores the operands that a stage reads in whole lines, and the stage if it makes those.
  void store_columns(int id) {
    const Stage& stage = stages_[id];
    const size_t whole = stage.has_indices() ? 1 : stage.operands.size();
    for (const Access& access : std::span(stage.operands).first(whole)) {
      if (is_ordinary(access.source) && stages_[access.source].rank > 0) store(access.source);
    }
    if (stage.makes_whole_lines() && is_ordinary(id)) store(id);
  }

  /// A sum of many large products or scatters would keep them all until its end. It stores a total after every few.
  void store_running_totals(const CpuTarget& target) {
    std::vector<int64_t> terms(stages_.size(), 0);  // that each stage has, and that are not yet in a stored total
    for (int id = 0; id < std::ssize(stages_); ++id) {
      const Stage& stage = stages_[id];
      if (!is_ordinary(id) || static_cast<double>(stage.bytes()) < target.cycles.working_set) continue;
      if (stage.is_gemm() || stage.kind == StageKind::scatter) terms[id] = 1;
      if (!is_addition(stage)) continue;
      for (const Access& access : stage.operands) {
        if (terms[access.source] >= 2 * target.nest_products) {
          stages_[access.source].schedule.is_materialized = true;
          store(access.source);
        } else {
          terms[id] += terms[access.source];
        }
      }
    }
  }

  void cut_long_chains(int64_t most) {
    std::vector<int64_t> members(stages_.size(), 1);  // at most so many, in a nest that ended with each stage
    for (int id = 0; id < std::ssize(stages_); ++id) {
      for (const Access& access : stages_[id].operands)
        members[id] += stages_[access.source].stored() ? 0 : members[access.source];
      if (members[id] >= most) members[id] = std::ssize(members_of(stages_, {id}));
      if (members[id] >= most && is_ordinary(id)) store(id);
    }
  }

  /// Outputs of equal extents are computed together if they share work, or read the same memory.
  void group_outputs() {
    std::vector<std::vector<int>> users(stages_.size());  // the nests of outputs that compute or read each stage
    for (int id = 0; id < std::ssize(stages_); ++id) {
      const Stage& output = stages_[id];
      if (!output.is_root() || is_temporary(id) || output.schedule.is_in_blocks) continue;
      std::vector<int> used;
      if (!output.makes_whole_lines() && !output.is_gemm()) used = members_of(stages_, {id});
      // A scatter would force its whole lines on the tiles of the others.
      if (std::any_of(used.begin(), used.end(), [&](int own) { return stages_[own].kind == StageKind::scatter; }))
        used.clear();
      for (const int input : inputs_of(stages_, used)) used.push_back(input);
      for (const int stage : used) {
        for (const int nest : users[stage]) {
          if (Dims(stages_[nest].shape()) == output.shape()) nests_[id] = nest;
        }
      }
      for (const int stage : used) insert_sorted(users[stage], nests_[id]);
      roots_[nests_[id]].push_back(id);
    }
  }

  Stages& stages_;
  std::vector<bool> is_ordinary_;
  std::vector<std::vector<int>> readers_;  // of each stage
  std::vector<Roots> roots_;               // of each nest
  std::vector<int> nests_;                 // the nest that makes each stage, if that is stored
};

}  // namespace pleat::PLEAT_DETAIL
