// The register of `bool` on the CPU. A truth is the number 0 or 1, but a comparison gives a mask and a choice takes
// one, which is as wide as their operands. So it has all those forms, and the compiler drops the ones that nothing
// reads.
#pragma once

#include <cstdint>
#include <pleat/scalar/operations.hpp>
#include <pleat/scalar/simd.hpp>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

class Truths : public Pack<int32_t> {
 public:
  Truths() = default;
  PLEAT_INLINE Truths(const Pack<int32_t>& numbers)
      : Truths(numbers, as<float>(numbers.part[0] > op::Batch<int32_t>(0))) {}

  /// Where a comparison holds.
  template <class Op, class C, class... Rest>
  PLEAT_INLINE static Truths of(const Pack<C>& first, const Rest&... rest) {
    const auto low = Op::holds(first.part[0], rest.part[0]...);
    if constexpr (sizeof(C) == 4) {
      return {numbers_of(as<float>(low)), as<float>(low)};
    } else {
      const WideMasks wide{as<double>(low), as<double>(Op::holds(first.part[1], rest.part[1]...))};
      return {narrowed(wide, std::make_index_sequence<lanes>{}), wide};
    }
  }

  /// `a` where it is true, and else `b`.
  template <class C>
  PLEAT_INLINE Pack<C> choose(const Pack<C>& a, const Pack<C>& b) const {
    if constexpr (sizeof(C) == 4) {
      return {select(as<C>(mask_), a.part[0], b.part[0])};
    } else {
      return {select(as<C>(wide_.low), a.part[0], b.part[0]), select(as<C>(wide_.high), a.part[1], b.part[1])};
    }
  }

  PLEAT_INLINE static Truths apply(op::And /*op*/, const Truths& a, const Truths& b) {
    return {a.mask_ & b.mask_, {a.wide_.low & b.wide_.low, a.wide_.high & b.wide_.high}};
  }
  PLEAT_INLINE static Truths apply(op::Or /*op*/, const Truths& a, const Truths& b) {
    return {a.mask_ | b.mask_, {a.wide_.low | b.wide_.low, a.wide_.high | b.wide_.high}};
  }
  PLEAT_INLINE static Truths apply(op::Not /*op*/, const Truths& x) {
    return {~x.mask_, {~x.wide_.low, ~x.wide_.high}};
  }

 private:
  template <class C>
  using Mask = xsimd::batch_bool<C>;

  struct WideMasks {
    Mask<double> low;
    Mask<double> high;
  };

  PLEAT_INLINE Truths(const Pack<int32_t>& numbers, const Mask<float>& mask)
      : Pack(numbers), mask_(mask), wide_(widened(mask)) {}
  PLEAT_INLINE Truths(const Mask<float>& mask, const WideMasks& wide)
      : Pack(numbers_of(mask)), mask_(mask), wide_(wide) {}

  template <class C, class From>
  PLEAT_INLINE static Mask<C> as(const From& bits) {
    return __builtin_bit_cast(Mask<C>, bits);
  }

#ifdef __AVX512F__
  // A mask has one bit for each lane.
  PLEAT_INLINE static WideMasks widened(const Mask<float>& mask) {
    return {static_cast<__mmask8>(mask.data), static_cast<__mmask8>(mask.data >> 8)};
  }

  template <size_t... I>
  PLEAT_INLINE static Mask<float> narrowed(const WideMasks& wide, std::index_sequence<I...> /*lanes*/) {
    return _mm512_kunpackb(wide.high.data, wide.low.data);
  }

  PLEAT_INLINE static Pack<int32_t> numbers_of(const Mask<float>& mask) {
    return {_mm512_maskz_set1_epi32(mask.data, 1)};
  }
#else
  // A mask has all the bits of its lanes.
  PLEAT_INLINE static WideMasks widened(const Mask<float>& mask) {
    const Pack<int64_t> wide = Simd::convert<int64_t>(Pack<int32_t>{__builtin_bit_cast(op::Batch<int32_t>, mask)});
    return {as<double>(wide.part[0]), as<double>(wide.part[1])};
  }

  template <size_t... I>
  PLEAT_INLINE static Mask<float> narrowed(const WideMasks& wide, std::index_sequence<I...> /*lanes*/) {
    using Halves = Vector<float>;
    return as<float>(shuffled<2 * I...>(__builtin_bit_cast(Halves, wide.low), __builtin_bit_cast(Halves, wide.high)));
  }

  PLEAT_INLINE static Pack<int32_t> numbers_of(const Mask<float>& mask) {
    return {__builtin_bit_cast(op::Batch<int32_t>, __builtin_bit_cast(Vector<int32_t>, mask) & 1)};
  }
#endif

  Mask<float> mask_;
  WideMasks wide_;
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
