// What a formula reads on the CPU: one vector of each input, and the constants.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/narrowing.hpp>
#include <pleat/scalar/simd.hpp>

namespace pleat::PLEAT_DETAIL {

/// A kernel keeps it in local variables, so that the compiler knows that no store changes it.
template <class Formula, int Constants>
class Registers {
 public:
  static constexpr int inputs = Formula::inputs.size();
  using Machine = SimdFor<Formula>;
  using Addresses = std::array<const std::byte*, inputs>;

  PLEAT_INLINE explicit Registers(const Block& block) {
    PLEAT_UNROLL
    for (int i = 0; i < Constants; ++i) constants_[i] = block.constants[i];
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) steps_[i] = block.inputs[i].column_step;
    if constexpr (IsNarrowed<Formula>) {
      // The compiler drops those that are never used.
      PLEAT_UNROLL
      for (int i = 0; i < Constants; ++i) divisors_[i] = Divisor<Lane>(constants_[i]);
    }
  }

  PLEAT_INLINE static Addresses start_of(const Block& block, int64_t plane, int64_t row) {
    Addresses start;
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) start[i] = block.input_at(i, plane, row);
    return start;
  }

  /// Moves addresses along their row.
  PLEAT_INLINE void advance(Addresses& addresses, int64_t columns) const {
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) addresses[i] += columns * steps_[i];
  }

  /// The bytes that so many rows and columns are in each input.
  PLEAT_INLINE std::array<int64_t, inputs> distance(const Block& block, int64_t rows, int64_t columns) const {
    std::array<int64_t, inputs> bytes;
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) bytes[i] = rows * block.inputs[i].row_step + columns * steps_[i];
    return bytes;
  }

  PLEAT_INLINE static void skip(Addresses& addresses, const std::array<int64_t, inputs>& bytes) {
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) addresses[i] += bytes[i];
  }

  /// Points the inputs at `start`, moved by each of `offsets`, which have some bytes for each input.
  PLEAT_INLINE const Registers& at(const Addresses& start, const auto&... offsets) {
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) at_[i] = (start[i] + ... + offsets[i]);
    return *this;
  }

  /// The formula's value there.
  PLEAT_INLINE auto evaluate(const Addresses& start, const auto&... offsets) {
    return Formula::template evaluate<0, Constants - Formula::constants>(at(start, offsets...));
  }

  /// `total`, combined with that value.
  template <class Op>
  PLEAT_INLINE auto accumulate(const auto& total, const Addresses& start, const auto&... offsets) {
    return detail::accumulate<Op, Formula, Constants - Formula::constants>(at(start, offsets...), total);
  }

  template <class T, int I>
  PLEAT_INLINE Value<T, Machine> input() const {
    return {std::in_place, Machine::template load<T>(at_[I])};
  }
  template <class T, int C>
  PLEAT_INLINE Value<T, Machine> constant() const {
    return {std::in_place, Machine::splat(from_word<Compute<T>>(constants_[C]))};
  }
  template <int C>
  PLEAT_INLINE Word word() const {
    return constants_[C];
  }
  template <int C>
  PLEAT_INLINE const auto& divisor() const {
    return divisors_[C];
  }
  template <class F, int C>
  PLEAT_INLINE const F& function() const {
    return *from_word<const F*>(constants_[C]);
  }

 private:
  using Lane = std::conditional_t<IsNarrowed<Formula>, typename LaneOf<Formula>::type, int32_t>;

  std::array<Word, Constants> constants_;
  std::array<Divisor<Lane>, size_t{IsNarrowed<Formula>} * Constants> divisors_;
  std::array<int64_t, inputs> steps_;
  Addresses at_;
};

}  // namespace pleat::PLEAT_DETAIL
