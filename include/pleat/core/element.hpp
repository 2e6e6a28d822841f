// The element types, their run-time tags, and PyTorch's rules for mixing them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <pleat/core/half.hpp>
#include <tuple>
#include <type_traits>

namespace pleat {

/// The infinity of `float`.
inline constexpr float inf = std::numeric_limits<float>::infinity();

namespace PLEAT_DETAIL {

// Within a kind (bool, integer, floating point), no type comes before a narrower one.
enum class DType : uint8_t { boolean, uint8, int8, uint16, int16, int32, int64, float16, bfloat16, float32, float64 };
using ElementTypes =
    std::tuple<bool, uint8_t, int8_t, uint16_t, int16_t, int32_t, int64_t, Half, BFloat16, float, double>;

template <DType Tag>
using TypeOf = std::tuple_element_t<static_cast<size_t>(Tag), ElementTypes>;

template <class T, class... Ts>
constexpr int index_among(std::type_identity<std::tuple<Ts...>> /*types*/) {
  int index = 0;
  return ((++index, std::is_same_v<T, Ts>) || ...) ? index - 1 : -1;
}

template <class T>
concept Element = (index_among<T>(std::type_identity<ElementTypes>{}) >= 0);

template <Element T>
inline constexpr DType dtype_of = static_cast<DType>(index_among<T>(std::type_identity<ElementTypes>{}));

constexpr int size_of(DType type) { return std::array{1, 1, 1, 2, 2, 4, 8, 2, 2, 4, 8}[static_cast<int>(type)]; }

/// PyTorch's name for the type.
constexpr const char* name_of(DType type) {
  return std::array{"bool",  "uint8",   "int8",     "uint16",  "int16",  "int32",
                    "int64", "float16", "bfloat16", "float32", "float64"}[static_cast<int>(type)];
}

constexpr bool is_floating(DType type) { return type >= DType::float16; }

/// 0 for `bool`, 1 for integers, 2 for floating point. A value can be written to a type of its kind or higher.
constexpr int kind_of(DType type) { return is_floating(type) ? 2 : type == DType::boolean ? 0 : 1; }

template <class T>
concept Reduced16 = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
concept Floating = std::is_floating_point_v<T> || Reduced16<T>;

/// A C++ value that can stand beside a tensor.
template <class T>
concept Scalar = std::is_arithmetic_v<T> || Reduced16<T>;

/// The element type that a C++ scalar stands for, as a Python scalar would.
template <Scalar T>
using DefaultType = std::conditional_t<Floating<T>, float, std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>;

/// The type in which arithmetic on `T` is done.
template <class T>
using Compute = std::conditional_t<sizeof(T) >= 4, T, std::conditional_t<Floating<T>, float, int32_t>>;

/// The type in which sums and products of `T` are gathered.
template <class T>
using Accumulator = std::conditional_t<Floating<T>, Compute<T>, int64_t>;

/// The binary digits of a floating-point type.
template <class T>
inline constexpr int digits_of = std::is_same_v<T, Half>       ? 11
                                 : std::is_same_v<T, BFloat16> ? 8
                                                               : std::numeric_limits<T>::digits;

template <Floating T>
inline constexpr double largest_finite = std::is_same_v<T, Half>       ? 0x1.ffcp15
                                         : std::is_same_v<T, BFloat16> ? 0x1.fep127
                                                                       : std::numeric_limits<Compute<T>>::max();

template <class T>
constexpr T highest() {
  if constexpr (Floating<T>) {
    return inf;
  } else {
    return std::numeric_limits<T>::max();
  }
}

template <class T>
constexpr T lowest() {
  if constexpr (Floating<T>) {
    return -inf;
  } else {
    return std::numeric_limits<T>::min();
  }
}

constexpr DType promote(DType a, DType b) {
  using enum DType;
  if (a > b) return promote(b, a);
  if (a == uint8 && b == int8) return int16;
  if ((a == int8 && b == uint16) || (a == uint16 && b == int16)) return int32;
  if (a == float16 && b == bfloat16) return float32;
  return b;
}

/// An operand's say in promotion. One of a lower tier counts only if its kind is higher.
struct Vote {
  enum Tier { scalar, rank0, tensor };
  Tier tier;
  DType type;
};

template <size_t Count>
constexpr DType promote(const std::array<Vote, Count>& votes) {
  DType result = DType::boolean;
  for (const Vote::Tier tier : {Vote::tensor, Vote::rank0, Vote::scalar}) {
    DType type = DType::boolean;
    for (const Vote& vote : votes) {
      if (vote.tier == tier) type = promote(type, vote.type);
    }
    if (kind_of(type) > kind_of(result)) result = type;
  }
  return result;
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
