// `Shape`, and the forms in which callers give integers and lists of them.
#pragma once

#include <array>
#include <boost/hana/integral_constant.hpp>
#include <boost/hana/minus.hpp>
#include <boost/hana/negate.hpp>
#include <boost/hana/plus.hpp>
#include <boost/hana/zero.hpp>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <pleat/core/dims.hpp>
#include <tuple>
#include <type_traits>

namespace pleat {

using namespace boost::hana::literals;

/// The highest rank of a tensor or an expression.
inline constexpr int max_rank = 12;

namespace PLEAT_DETAIL {

/// A compile-time integer such as `2_c`.
template <class T>
concept IntegerConstant = std::is_empty_v<T> && std::integral<std::remove_const_t<decltype(T::value)>>;

template <class T>
concept Number = std::is_arithmetic_v<T> || IntegerConstant<T>;

/// An integer parameter. Unlike `int64_t`, it refuses a `bool` or a floating-point number.
struct Integer {
  template <Number T>
  constexpr Integer(T number) : value(static_cast<int64_t>(number)) {
    static_assert(!std::is_floating_point_v<T> && !std::is_same_v<T, bool>,
                  "pleat: an axis, extent or index must be an integer, not a bool or a floating-point number");
  }
  constexpr operator int64_t() const { return value; }
  int64_t value;
};

}  // namespace PLEAT_DETAIL

/// The extents of `Rank` axes, or their strides: an array of `int64_t` that prints and destructures.
template <int Rank>
struct Shape : std::array<int64_t, Rank> {
  constexpr Shape() : std::array<int64_t, Rank>{} {}
  template <detail::Number... Ts>
  requires(sizeof...(Ts) == Rank && Rank > 0) constexpr Shape(Ts... extents)
      : std::array<int64_t, Rank>{detail::Integer(extents)...} {}
  constexpr Shape(const std::array<int64_t, Rank>& extents) : std::array<int64_t, Rank>(extents) {}

  template <int Other>
  constexpr bool operator==(const Shape<Other>& other) const {
    return std::equal(this->begin(), this->end(), other.begin(), other.end());
  }
  friend std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << detail::Dims(shape); }
};

template <detail::Number... Ts>
Shape(Ts...) -> Shape<sizeof...(Ts)>;

namespace PLEAT_DETAIL {

template <int Rank, class Range>
constexpr Shape<Rank> to_shape(const Range& values) {
  Shape<Rank> shape;
  std::copy_n(std::begin(values), Rank, shape.begin());
  return shape;
}

template <int Rank>
constexpr Shape<Rank> uniform_shape(int64_t extent) {
  Shape<Rank> shape;
  shape.fill(extent);
  return shape;
}

/// The base of trailing options, such as `keepdim`, that may follow a list of integers.
struct Option {};

/// How many integers an argument adds to a list; negative if it has no place in one.
template <class T>
inline constexpr int integers_in = Number<T> || std::is_same_v<T, Integer> ? 1
                                   : std::is_base_of_v<Option, T>          ? 0
                                                                           : -1;
template <int Rank>
inline constexpr int integers_in<Shape<Rank>> = Rank;
template <std::integral T, size_t Size>
inline constexpr int integers_in<std::array<T, Size>> = Size;

/// An integer, or a list of them.
template <class T>
concept ListPart = (integers_in<T> >= 0) && !std::is_base_of_v<Option, T>;

template <class T, class... Options>
concept ListPartOr = ListPart<T> ||(std::is_same_v<T, Options> || ...);

template <class... Parts>
inline constexpr int length_of = (integers_in<std::remove_cvref_t<Parts>> + ... + 0);

/// Joins integers and shapes into one list, passing over options.
template <class... Parts>
constexpr auto list_of(const Parts&... parts) {
  Shape<length_of<Parts...>> list;
  [[maybe_unused]] auto append = [next = list.begin()]<class Part>(const Part& part) mutable {
    if constexpr (requires { part.begin(); }) {
      next = std::copy(part.begin(), part.end(), next);
    } else if constexpr (integers_in<Part> == 1) {
      *next++ = Integer(part);
    }
  };
  (append(parts), ...);
  return list;
}

template <int N, int Rank>
Shape<N> last_extents(const Shape<Rank>& shape) {
  return to_shape<N>(DimsRef(shape).last(N));
}

/// The axes from `first` on, `Count` of them, each `step` after the one before.
template <int Count>
constexpr Shape<Count> axis_run(int first, int step = 1) {
  Shape<Count> axes;
  for (int i = 0; i < Count; ++i) axes[i] = first + i * step;
  return axes;
}

/// A parameter that takes a braced list and deduces its length.
template <size_t Size>
using Braced = const Integer (&)[Size];  // NOLINT(modernize-avoid-c-arrays)

/// The option of `Fallback`'s type among `parts`, or else `fallback`.
template <class Fallback, class... Parts>
constexpr Fallback option_in(Fallback fallback, const Parts&... parts) {
  [[maybe_unused]] auto take = [&]<class Part>(const Part& part) {
    if constexpr (std::is_same_v<Part, Fallback>) fallback = part;
  };
  (take(parts), ...);
  return fallback;
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat

template <int Rank>
struct std::tuple_size<pleat::Shape<Rank>> : std::integral_constant<size_t, Rank> {};

template <size_t Index, int Rank>
struct std::tuple_element<Index, pleat::Shape<Rank>> : std::type_identity<int64_t> {};
