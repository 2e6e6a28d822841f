// The planner's unit of work. A stage is a function over a box of integer points that reads other stages through
// affine accesses. Its schedule says how it is computed, and never what.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/core/border.hpp>
#include <pleat/core/element.hpp>
#include <pleat/core/layout.hpp>
#include <pleat/core/restriding.hpp>
#include <pleat/ir/access.hpp>
#include <pleat/ir/hash_index.hpp>
#include <pleat/ir/kernel.hpp>
#include <pleat/scalar/moments.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

enum class StageKind : uint8_t {
  load,     // the elements of a tensor's memory, along one axis
  iota,     // its one axis's index
  compute,  // a kernel: a map, or a reduction of one. Over reduced axes, a map's kernel sums.
  copy,     // its operand
  pad,      // its operand, shifted by `before` and continued by `mode`
  regroup,  // its operand, with a run of axes merged into `axis`
  fold,     // the sum of its operand's windows, each where it came from. The first reduced axes are the taps.
  // These work along `axis`, as the primitives of the same names do.
  join,
  gather,
  scan,
  aggregate,
  select,  // its line may be a run of the operand's axes, as a regroup's axis is
  sort,
  scatter,
};

/// How a split reduction deals its taps out to its parts, which the last axis of its result counts.
enum class Split : uint8_t {
  none,
  blocked,  // each part has one box of `Stage::block` taps
  cyclic,   // the parts take turns
};

/// What is known about a reduction that runs as a matrix product.
struct Gemm {
  /// Whether the operand that has the columns is dense along a reduced axis, so that the two could change places.
  bool may_transpose;
  /// How many of that operand's columns are adjacent, and so can be packed by one copy.
  int64_t adjacent_columns;

  bool operator==(const Gemm&) const = default;
};

/// The choices that all back ends make for a stage. Each adds its own tiles.
struct Schedule {
  static constexpr int unstored = -1;

  /// The loops, outermost first. Vectors run along the last, and results are laid out in this order unless an output
  /// has strides of its own.
  Dims order{};
  /// Whether a rewrite has chosen the order, which then stays. Otherwise it follows from the layouts of the operands.
  bool is_pinned = false;
  std::optional<Gemm> gemm{};
  /// Whether the user has asked that the results be stored. Fusion does that before anything else.
  bool is_materialized = false;
  /// Whether it belongs to a nest of products in blocks, which fusion leaves alone.
  bool is_in_blocks = false;

  /// Where the results are in memory. Those of an unstored stage live only while a tile needs them.
  int buffer = unstored;
  int64_t offset = 0;
  Dims strides{};

  bool operator==(const Schedule&) const = default;
};

/// A row's largest score, and the reciprocal of the sum of the exponentials below that.
inline constexpr int softmax_statistics = 2;

struct Stage {
  StageKind kind;
  DType type;
  Dims extents;  // of the result's axes, and then of those that are reduced
  int rank;      // the number of the result's axes
  std::vector<Access> operands{};
  const Kernel* kernel = nullptr;
  int slot = 0;  // the first of its constants

  /// A pad, regroup, select or fold first takes its point to one of these extents, and reads its operand there.
  Dims operand_extents{};
  Dims before{};                     // pad: its point `i` is the operand's `i - before`, so a negative one crops
  PadMode mode = PadMode::constant;  // pad: what it has where that is outside `operand_extents`
  std::vector<Folding> foldings{};   // fold: one for each axis of taps
  int axis = 0;                      // regroup, and the kinds that work along an axis
  std::vector<Range> spans{};        // those kinds: the range of that axis that each operand covers
  Dims gathered_taps{};        // a weighted gather: the further axes of its index and its weight, which it sums over
  MomentCounts moments{};      // a sum around a pivot
  Split split = Split::none;   // a reduction
  Dims block{};                // a blocked split
  bool takes_softmax = false;  // a product: of the softmax of its first operand along the taps, with the second
  /// Such a product: whether its last axis ends with the `softmax_statistics` of each row.
  bool gives_statistics = false;

  Schedule schedule{};

  bool operator==(const Stage&) const = default;

  bool reduces() const { return extents.size() > rank; }
  bool is_map() const { return kind == StageKind::compute && !reduces(); }
  /// Whether it is a kernel's reduction of at least one tap.
  bool is_reduction() const { return kind == StageKind::compute && reduces() && taps() > 0; }
  bool is_split() const { return split != Split::none; }
  bool sums_moments() const { return moments.whole > 0; }
  /// Whether its second operand has indices.
  bool has_indices() const { return kind == StageKind::gather || kind == StageKind::scatter; }
  bool is_weighted_gather() const { return !gathered_taps.empty(); }
  /// Whether it is a scatter whose one reduced axis counts its updates. Its accesses still reach those along `axis`.
  bool scatters_in_chunks() const { return kind == StageKind::scatter && reduces(); }
  bool works_along_axis() const { return kind >= StageKind::join; }
  /// Whether it makes all the results along `axis` at once.
  bool makes_whole_lines() const { return kind >= StageKind::scan; }
  /// Whether it makes a few values of each line, which may be a window.
  bool summarises_lines() const { return kind == StageKind::aggregate || kind == StageKind::select; }
  /// Whether `axis` stands for a run of its operand's axes.
  bool merges_axes() const { return kind == StageKind::regroup || kind == StageKind::select; }
  /// For a fold: whether its kernel is the map that makes the windows, and not a plain sum.
  bool computes_windows() const { return !kernel->reduces(); }
  /// Whether it is a fold of windows that are a matrix product, whose depth follows the taps among the reduced axes.
  bool folds_product() const { return kind == StageKind::fold && kernel->gemm != nullptr; }
  /// Whether it sums the products of its two operands as they are, as a matrix product or not.
  bool sums_products() const { return is_reduction() && kernel->gemm != nullptr && !takes_softmax; }
  /// The first of the reduced axes that is not folded.
  int first_summed() const { return rank + static_cast<int>(foldings.size()); }

  DimsRef shape() const { return extents.first(rank); }
  int64_t size() const { return product(shape()); }
  int64_t bytes() const { return size() * size_of(type); }
  /// The box of taps that one result goes through.
  DimsRef tap_extents() const { return split == Split::blocked ? DimsRef(block) : extents.from(rank); }
  int64_t taps() const { return ceil_div(product(tap_extents()), split == Split::cyclic ? extents[rank - 1] : 1); }

  bool stored() const { return schedule.buffer != Schedule::unstored; }
  void unstore() {
    schedule.buffer = Schedule::unstored;
    schedule.strides = {};
  }
  /// Whether fusion has no choice but to store it.
  bool must_be_stored() const { return is_split() || schedule.is_materialized; }
  /// Whether its readers may compute it themselves.
  bool may_be_fused() const { return !stored() && !must_be_stored(); }
  /// Whether it is computed and stored, as the graph's outputs and the temporaries are.
  bool is_root() const { return stored() && kind != StageKind::load; }
  bool is_gemm() const { return schedule.gemm.has_value(); }
  /// The axis along which vectors run.
  int inner_axis() const { return static_cast<int>(schedule.order.back()); }
  bool reduces_along_vectors() const { return reduces() && inner_axis() >= rank; }
};

/// Whether a gather or a scatter can have indices of this type. Lowering gives them 64 bits.
inline bool is_index_type(DType type) { return type == DType::int64 || type == DType::int32 || type == DType::uint8; }

/// It covers enough of a stage to tell it from nearly all others.
inline Hash hash_of(const Stage& stage) {
  Hash hash(stage.kernel, stage.extents, stage.slot, stage.before, stage.schedule.buffer);
  for (const Access& access : stage.operands) hash.add(Hash(access.source, access.origin).value());
  return hash;
}

/// Each stage comes after those that it reads.
using Stages = std::vector<Stage>;

/// The stages that a stage reads.
inline std::vector<int> sources_of(const Stage& stage) {
  std::vector<int> sources;
  sources.reserve(stage.operands.size());
  for (const Access& access : stage.operands) sources.push_back(access.source);
  return sources;
}

/// For each stage, the operands that read it.
inline std::vector<int> count_reads(const Stages& stages) {
  std::vector<int> reads(stages.size(), 0);
  for (const Stage& stage : stages) {
    for (const Access& access : stage.operands) ++reads[access.source];
  }
  return reads;
}

/// The planner makes sums of moments of its own, for which the graph has no constants.
inline auto constants_of_moments(const Stage& stage) {
  const bool wide = stage.kernel->inputs[0] == DType::float64;
  return wide ? stage.moments.constants<double>() : stage.moments.constants<float>();
}

/// Whether a stage finishes a split reduction.
inline bool merges_parts(const Stages& stages, const Stage& stage) {
  return stage.operands.size() == 1 && stages[stage.operands[0].source].is_split();
}

/// Whether a scatter's base is a tensor, which it may then change where it is.
inline bool scatters_into_tensor(const Stages& stages, const Stage& scatter) {
  return stages[scatter.operands[0].source].kind == StageKind::load;
}

/// Strides that pack a box of `extents` in the stage's order.
inline Dims dense_strides(const Stage& stage, DimsRef extents) {
  const Dims& order = stage.schedule.order;
  Dims strides(stage.rank, 0);
  int64_t stride = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    if (order[i] >= stage.rank) continue;
    strides[order[i]] = stride;
    stride *= extents[order[i]];
  }
  return strides;
}

/// How far each of an access's axes moves in memory, or would if the source were stored.
inline Dims memory_steps(const Stages& stages, const Access& access) {
  const Stage& source = stages[access.source];
  return memory_steps(access, source.stored() ? source.schedule.strides : dense_strides(source, source.extents));
}

}  // namespace pleat::PLEAT_DETAIL
