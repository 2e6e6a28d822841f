// The register of `bool` on the CPU. A truth is the number 0 or 1, but a comparison gives a mask and a choice takes
// one. So it has both forms, and the compiler drops the one that nothing reads.
#pragma once

#include <cstdint>
#include <pleat/scalar/operations.hpp>
#include <pleat/scalar/simd.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

class Truths : public Pack<int32_t> {
 public:
  Truths() = default;
  PLEAT_INLINE Truths(const Pack<int32_t>& numbers)
      : Pack(numbers), mask_(__builtin_bit_cast(Mask<float>, numbers.part[0] > op::Batch<int32_t>(0))) {}
  template <class C>
  PLEAT_INLINE explicit Truths(const xsimd::batch_bool<C>& mask)
      : Pack(numbers_of(__builtin_bit_cast(Mask<float>, mask))), mask_(__builtin_bit_cast(Mask<float>, mask)) {}

  /// `a` where it is true, and else `b`. Their lanes have 32 bits.
  template <class C>
  PLEAT_INLINE Pack<C> choose(const Pack<C>& a, const Pack<C>& b) const {
    return {select(__builtin_bit_cast(Mask<C>, mask_), a.part[0], b.part[0])};
  }

  PLEAT_INLINE static Truths apply(op::And /*op*/, const Truths& a, const Truths& b) {
    return Truths(a.mask_ & b.mask_);
  }
  PLEAT_INLINE static Truths apply(op::Or /*op*/, const Truths& a, const Truths& b) {
    return Truths(a.mask_ | b.mask_);
  }
  PLEAT_INLINE static Truths apply(op::Not /*op*/, const Truths& x) { return Truths(~x.mask_); }

 private:
  template <class C>
  using Mask = xsimd::batch_bool<C>;

  /// It chooses among the bits as reals, because xsimd 8 does not always compile its choice of integers at -O0.
  PLEAT_INLINE static Pack<int32_t> numbers_of(const Mask<float>& mask) {
    const op::Batch<float> one = Simd::bit_cast<float>(Simd::splat(1)).part[0];
    return Simd::bit_cast<int32_t>(Pack<float>{select(mask, one, op::Batch<float>(0))});
  }

  Mask<float> mask_;
};

/// The operations that `Truths` does on its masks.
template <class Op>
concept IsLogic = std::is_same_v<Op, op::And> || std::is_same_v<Op, op::Or> || std::is_same_v<Op, op::Not>;

/// Whether a predicate has the function `holds`, which gives a mask.
template <class Op>
concept IsComparison = requires {
  &Op::template holds<op::Batch<float>>;
};

}  // namespace pleat::PLEAT_DETAIL
