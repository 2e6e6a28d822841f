// The ways in which a kernel that works along lines can hold their elements.
#pragma once

#include <cstddef>
#include <pleat/scalar/reducer.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// One line in each lane.
struct Abreast {
  using Machine = Simd;
  static constexpr int width = lanes;

  template <class T>
  PLEAT_INLINE static Value<T, Simd> load(const std::byte* from) {
    return {std::in_place, Simd::load<T>(from)};
  }
  template <class T>
  PLEAT_INLINE static void store(std::byte* to, const Value<T, Simd>& value) {
    Simd::store<T>(to, value.raw);
  }
};

/// The same line in all lanes.
struct Alone {
  using Machine = Simd;
  static constexpr int width = 1;

  template <class T>
  PLEAT_INLINE static Value<T, Simd> load(const std::byte* from) {
    return {std::in_place, Simd::splat(static_cast<Compute<T>>(*reinterpret_cast<const T*>(from)))};
  }
  template <class T>
  PLEAT_INLINE static void store(std::byte* to, const Value<T, Simd>& value) {
    *reinterpret_cast<T*>(to) = static_cast<T>(Simd::first_lane(value.raw));
  }
};

/// One line, for a function of plain numbers.
struct Plainly {
  using Machine = PlainNumbers;
  static constexpr int width = 1;

  template <class T>
  static T load(const std::byte* from) {
    return *reinterpret_cast<const T*>(from);
  }
  template <class T>
  static void store(std::byte* to, const std::type_identity_t<T>& value) {
    *reinterpret_cast<T*>(to) = value;
  }
};

}  // namespace pleat::PLEAT_DETAIL
