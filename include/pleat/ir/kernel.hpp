// What an expression's type hands to the planner for one stage: compiled code, and facts about it.
#pragma once

#include <algorithm>
#include <array>
#include <pleat/core/element.hpp>
#include <pleat/scalar/formula.hpp>
#include <span>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

/// The most tensors that one stage of an expression reads, and so the most operands of `map`.
inline constexpr int max_operands = 12;
/// A stage of a gradient may also read the result and its gradient, and then add to a total.
inline constexpr int max_inputs = max_operands + 3;

/// A reduction's constants begin with its identity and its combining function; those of its formula follow.
inline constexpr int reduction_constants = 2;

struct Block;
struct Kernel;

/// An innermost loop of the CPU. See cpu/kernels/block.hpp.
using Routine = void (*)(const Block&);

/// Sums around a pivot: of single elements, and then of groups. See scalar/moments.hpp.
struct MomentKernels {
  std::array<const Kernel*, 2> distances;
  std::array<const Kernel*, 2> squares;
  /// The CPU's aggregates that take both sums: those that give a group's parts, and those that give only Q.
  std::array<const Kernel*, 2> sweeps;
  std::array<const Kernel*, 2> last_sweeps;
};

struct ReducerKernels;

struct Kernel {
  Routine run;
  /// The outputs in one vector. It may differ from the engine's `lanes`: a kernel may be narrowed, and a sealed tree
  /// can come from a file that was compiled for another instruction set.
  int width;
  DType result;
  std::span<const DType> inputs;
  std::span<const Token> tokens;
  int cost;  // rough cycles for one vector
  /// Gives the formula to the current `Recorder`, and returns the instruction of its result.
  int (*trace)() = nullptr;

  /// For a reduction: the same reduction of a plain input of the result's type.
  const Kernel* merge = nullptr;
  /// For a scatter that adds: the sum of a plain input of the result's type.
  const Kernel* sum = nullptr;
  /// For a reduction or a scatter that merges: the map that combines two values. Its constants start at the
  /// combining function.
  const Kernel* combine = nullptr;
  /// For a sum of the products of two plain inputs: its form as a matrix product.
  Routine gemm = nullptr;
  /// For a sum of the products of a formula and a plain input: that formula's map, and the sum that reads it instead.
  /// A product with finite weights, and a sum of those, have only the second: see passes/gather_folds.hpp.
  const Kernel* factor = nullptr;
  const Kernel* dot = nullptr;
  /// For a sum around a pivot: all the kernels of its type.
  MomentKernels (*moments)() = nullptr;
  /// For a reduction: whether it allows `Block::every_other`.
  bool every_other = false;
  /// For a reduction: the vectors of results that slide together, or 0 if it does not allow `Block::slide`.
  int sliding = 0;
  /// For a cheap map: the sum of its values over a block's taps.
  Routine fold = nullptr;
  /// For a scan or an aggregate.
  const ReducerKernels* reducer = nullptr;
  /// For an aggregate: the one whose elements are its states.
  const Kernel* resumed = nullptr;
  /// For an aggregate: whether it takes planes of windows, each on its own. The others slide along one series.
  bool takes_planes = false;
  /// For a gather: its form that sums a few elements times weights.
  const Kernel* weighted = nullptr;
  /// For a map, a sum or an extreme of what comes from small integers: its forms in narrower lanes, the fastest first.
  std::span<const Kernel* const> narrowed{};
  /// For such a form: the type that all wider integers have become. See scalar/narrowing.hpp.
  DType lane = DType::int64;
  /// For such a form of a plain reduction: the same in ordinary lanes, for rows that are too short.
  const Kernel* unnarrowed = nullptr;

  bool reduces() const { return merge != nullptr; }
};

/// Whether a kernel, which may be null, computes what one of pleat's own does. Their addresses do not tell, because
/// a shared library may hide its copy from the planner of another.
inline bool has_formula_of(const Kernel* kernel, const Kernel* known) {
  if (kernel == nullptr || known == nullptr) return false;
  const auto are_alike = [](const Token& a, const Token& b) {
    return std::string_view(a.name) == b.name && a.type == b.type && a.result == b.result && !a.has_state;
  };
  return kernel == known || std::equal(kernel->tokens.begin(), kernel->tokens.end(), known->tokens.begin(),
                                       known->tokens.end(), are_alike);
}

/// Whether a stage can take elements of one type for another. Lanes of 16 bits see only the bits.
inline bool can_read(DType given, DType wanted, const Kernel* kernel) {
  const auto is_short = [](DType type) { return type == DType::int16 || type == DType::uint16; };
  return given == wanted || (kernel != nullptr && is_short(kernel->lane) && is_short(given) && is_short(wanted));
}

/// The functions of a reducer (scalar/reducer.hpp), as kernels that have only a trace. Those that it lacks have none.
/// Their inputs are the parts of their states, and then those of their element.
struct ReducerKernels {
  std::span<const DType> state;
  Kernel lift;
  Kernel extend;
  Kernel combine;
  Kernel finish;  // for an aggregate, it gives all the parts of the state
};

/// What `select` does about NaN: its last constant.
enum class Nans : uint8_t { spoil, skip };

}  // namespace pleat::PLEAT_DETAIL
