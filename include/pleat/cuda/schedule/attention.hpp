// Which products a GPU runs with an online softmax (passes/fuse_softmax.hpp), and what else their kernels compute.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/cuda/schedule/work.hpp>
#include <pleat/passes/fuse_softmax.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// The widest queries and values whose panels fit the 48 KB of shared memory that any block may have.
constexpr int64_t widest_head(DType type) { return type == DType::float64 ? 64 : 128; }

inline bool suits_online_softmax(const Builder& builder, const Stage& product, const Softmax& softmax) {
  constexpr int64_t usual_tile = 64;  // of queries, and of keys
  const auto& target = builder.target_as<GpuTarget>();
  int64_t columns = 1;
  for (int axis = 0; axis < product.rank; ++axis)
    columns *= softmax.scores.moves_along(axis) ? 1 : product.extents[axis];
  // Blocks share out the rows. If those are few and long, they had better share out the taps.
  const int64_t threads = 2 * product.size() / std::max<int64_t>(columns, 1);
  const bool is_serial = threads < target.full_threads / 4 && product.taps() > usual_tile * target.serial_rounds;
  return is_tiled_gemm(product, target) && columns <= widest_head(product.type) && !is_serial;
}

/// What the scores of a product that takes a softmax are made of.
class Scores {
 public:
  Scores(const Stages& stages, int attention) : stages_(stages), attention_(stages[attention]) {
    // For each stage, the one place at which a score reads it through maps alone, if there is no other use of it.
    std::map<int, std::optional<Access>> reads;
    const auto note = [&](int source, const std::optional<Access>& read) {
      if (const auto [entry, added] = reads.try_emplace(source, read); entry->second != read) entry->second.reset();
    };
    note(attention_.operands[0].source, attention_.operands[0]);
    note(attention_.operands[1].source, std::nullopt);
    const std::vector<int> members = members_of(stages, {attention});
    for (auto id = members.rbegin() + 1; id != members.rend(); ++id) {
      const Stage& stage = stages[*id];
      const std::optional<Access>& read = reads.at(*id);
      const bool is_mapped = read && stage.is_map();
      if (is_mapped && distinct_reads(attention_, *read) == distinct_reads(attention_, attention_.operands[0]))
        own_stages.push_back(*id);
      if (read && !product) try_product(*read);
      for (const Access& access : stage.operands)
        note(access.source, is_mapped ? std::optional(compose(*read, access)) : std::nullopt);
    }
  }

  /// A product of queries and keys. The accesses are from the points of attention, and those of the two operands go on
  /// with the product's own taps.
  struct Product {
    Access result;
    Access queries;
    Access keys;
  };

  /// Without one, the scores are maps of what is stored.
  std::optional<Product> product;
  /// The stages that the kernel computes just once for each score, and that are therefore never worth storing.
  std::vector<int> own_stages;

 private:
  void try_product(const Access& read) {
    const Stage& stage = stages_[read.source];
    if (!stage.sums_products() || stage.type != attention_.type || stage.taps() > widest_head(stage.type)) return;
    const std::vector<Access> operands = compose(read, stage.operands);
    for (const int first : {0, 1}) {
      if (!are_queries_and_keys(operands[first], operands[1 - first])) continue;
      product = {read, operands[first], operands[1 - first]};
      return own_stages.push_back(read.source);
    }
  }

  /// Whether all rows of scores have the same keys, and all scores of a row the same query.
  bool are_queries_and_keys(const Access& queries, const Access& keys) const {
    for (int axis = 0; axis < attention_.extents.size(); ++axis) {
      const bool is_tap = axis >= attention_.rank;
      const bool is_row = !is_tap && !attention_.operands[1].moves_along(axis);
      if (attention_.extents[axis] > 1 && ((is_tap && queries.moves_along(axis)) || (is_row && keys.moves_along(axis))))
        return false;
    }
    return true;
  }

  const Stages& stages_;
  const Stage& attention_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
