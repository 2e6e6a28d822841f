// Rewrites of the whole list of stages, between staging and tiling.
#pragma once

#include <cmath>
#include <cstdint>
#include <pleat/plan/order.hpp>
#include <pleat/plan/stage.hpp>
#include <pleat/plan/tuning.hpp>
#include <vector>

namespace pleat::detail {

inline bool is_output(const Stage& stage) { return stage.stored() && stage.kind != StageKind::load; }

/// Removes the stages that no output needs.
inline void prune(Stages& stages) {
  std::vector<int> ids(stages.size(), -1);
  for (auto id = std::ssize(stages) - 1; id >= 0; --id) {
    if (is_output(stages[id])) ids[id] = 0;
    if (ids[id] < 0) continue;
    for (const Access& access : stages[id].operands) ids[access.source] = 0;
  }
  Stages kept;
  for (size_t id = 0; id < stages.size(); ++id) {
    if (ids[id] < 0) continue;
    ids[id] = static_cast<int>(kept.size());
    kept.push_back(stages[id]);
    for (Access& access : kept.back().operands) access.source = ids[access.source];
  }
  stages = std::move(kept);
}

/// Lets a stage write an output itself, where that output is a copy of it and nothing else reads it.
inline void write_outputs_directly(Stages& stages) {
  std::vector<int> readers(stages.size(), 0);
  for (const Stage& stage : stages) {
    for (const Access& access : stage.operands) ++readers[access.source];
  }
  for (Stage& output : stages) {
    if (!is_output(output)) continue;
    const Access read = output.operands[0];
    Stage direct = stages[read.source];
    if (direct.stored() || readers[read.source] > 1) continue;
    if (direct.kind == StageKind::compute && (output.size() <= direct.size() || direct.operands.empty())) {
      direct.operands = compose(read, direct.operands);
      const Dims taps = direct.extents.from(direct.rank);
      direct.extents = output.extents;
      direct.extents.append(taps);
      direct.rank = output.rank;
    } else if (read != identity_access(read.source, direct.rank) || output.size() != direct.size()) {
      continue;
    }
    direct.buffer = output.buffer;
    direct.strides = output.strides;
    arrange(stages, direct);
    output = direct;
  }
}

/// Whether `stage` grows with the taps of `reduction`, unlike a padded input, which only gains a halo.
inline bool is_window_sized(const Stage& stage, const Stage& reduction) {
  // A deep matrix product needs its results in large tiles, so its operands must come a chunk at a time.
  const bool deep =
      reduction.multiplies && reduction.taps() > 4 * tuning.chunk_taps && stage.size() >= reduction.taps();
  const double factor = deep ? 0 : std::max(2.0, std::sqrt(static_cast<double>(reduction.taps())));
  return !stage.stored() && stage.part.empty() &&
         static_cast<double>(stage.size()) >= factor * static_cast<double>(reduction.size());
}

/// Whether even the smallest useful tile of `stage` has more taps than scratch should hold.
inline bool has_huge_windows(const Stage& stage) {
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    if (stage.extents[tap++] > 4 * folding.step) return true;
  }
  return stage.taps() * (stage.reduces_along_vectors() ? 1 : lanes) * size_of(stage.type) > tuning.scratch_limit / 2;
}

/// Gives each reduction over huge windows its own copies of the window-sized stages that it reads. They can then be
/// computed inside its loop, a few taps at a time, even if something else reads them too.
inline void unshare_huge_windows(Stages& stages) {
  Stages result;
  std::vector<int> ids;
  for (Stage stage : stages) {
    for (Access& access : stage.operands) access.source = ids[access.source];
    if (stage.reduces() && stage.part.empty() && has_huge_windows(stage)) {
      std::vector<int> copies(result.size(), -1);
      const auto copy_operands = [&](Stage& reader, const auto& recurse) -> void {
        for (Access& access : reader.operands) {
          if (!is_window_sized(result[access.source], stage)) continue;
          if (copies[access.source] < 0) {
            Stage copy = result[access.source];
            recurse(copy, recurse);
            copies[access.source] = static_cast<int>(result.size());
            result.push_back(copy);
          }
          access.source = copies[access.source];
        }
      };
      copy_operands(stage, copy_operands);
    }
    ids.push_back(static_cast<int>(result.size()));
    result.push_back(stage);
  }
  stages = std::move(result);
}

/// Gives each broadcast of a short run of stages that read no tensor a copy of its own. The counts of a square image's
/// rows and of its columns are one stage, but a tile needs other parts of them.
inline void unshare_generated(Stages& stages) {
  constexpr int too_many = 16;
  Stages result;
  std::vector<int> ids;
  std::vector<int> counts;  // of the stages that make each
  const auto copy_of = [&](int id, const auto& recurse) -> int {
    Stage copy = stages[id];
    for (Access& access : copy.operands) {
      const bool is_broadcast = 8 * stages[access.source].size() <= copy.size();
      const bool own = counts[access.source] < too_many && (counts[id] < too_many || is_broadcast);
      access.source = own ? recurse(access.source, recurse) : ids[access.source];
    }
    result.push_back(copy);
    return static_cast<int>(result.size()) - 1;
  };
  for (const Stage& stage : stages) {
    int count = stage.stored() || !stage.part.empty() ? too_many : 1;
    for (const Access& access : stage.operands) count += counts[access.source];
    counts.push_back(std::min(count, too_many));
    ids.push_back(copy_of(static_cast<int>(ids.size()), copy_of));
  }
  stages = std::move(result);
}

inline void simplify(Stages& stages) {
  prune(stages);
  unshare_generated(stages);
  prune(stages);
  write_outputs_directly(stages);
  unshare_huge_windows(stages);
  prune(stages);
}

}  // namespace pleat::detail
