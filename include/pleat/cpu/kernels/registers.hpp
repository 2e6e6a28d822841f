// What a formula reads on the CPU: one vector of each input, and the constants.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/simd.hpp>

namespace pleat::detail {

/// A kernel keeps it in local variables, so that the compiler knows that no store changes it.
template <class Formula, int Constants>
class Registers {
 public:
  static constexpr int inputs = Formula::inputs.size();
  using Addresses = std::array<const std::byte*, inputs>;

  PLEAT_INLINE explicit Registers(const Block& block) {
    PLEAT_UNROLL
    for (int i = 0; i < Constants; ++i) constants_[i] = block.constants[i];
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) steps_[i] = block.inputs[i].column_step;
  }

  PLEAT_INLINE static Addresses start_of(const Block& block, int64_t row) {
    Addresses start;
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) start[i] = block.inputs[i].data + row * block.inputs[i].row_step;
    return start;
  }

  /// Moves addresses along their row.
  PLEAT_INLINE void advance(Addresses& addresses, int64_t columns) const {
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) addresses[i] += columns * steps_[i];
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
  PLEAT_INLINE Value<T, Simd> input() const {
    return {std::in_place, Simd::load<T>(at_[I])};
  }
  template <class T, int C>
  PLEAT_INLINE Value<T, Simd> constant() const {
    return {std::in_place, Simd::splat(from_word<Compute<T>>(constants_[C]))};
  }
  template <class F, int C>
  PLEAT_INLINE const F& function() const {
    return *from_word<const F*>(constants_[C]);
  }

 private:
  std::array<Word, Constants> constants_;
  std::array<int64_t, inputs> steps_;
  Addresses at_;
};

}  // namespace pleat::detail
