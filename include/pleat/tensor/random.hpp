// Random numbers. A seed repeats them on any device and any number of threads; they are not PyTorch's for that seed.
//
// A call picks its numbers at once, even if its result is lazy. So that result has the same values wherever it is used.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <pleat/engine/engine.hpp>
#include <pleat/scalar/random.hpp>
#include <pleat/tensor/generated.hpp>
#include <pleat/tensor/stored.hpp>

namespace pleat {
namespace common_detail {

/// How often this thread has drawn. It shows whether a function would give the same values again.
[[gnu::visibility("default")]] inline thread_local uint64_t draws = 0;

}  // namespace common_detail

namespace PLEAT_DETAIL {

/// A new draw of the operation `Op`, lazily.
template <class Op, int Rank>
auto drawn(const char* operation, const Shape<Rank>& shape, Placement placement,
           std::same_as<int64_t> auto... parameters) {
  check_shape(operation, shape);
  ++common_detail::draws;
  const auto [key, start] = Draws::next();
  using Number = Fill<int64_t, 0>;
  return lazy(map_node<Op, int64_t>(Trees::of(numbered(shape) + start), Number{{{}, placement}, key},
                                    Number{{}, parameters}...));
}

/// The same as a tensor. It is computed as a list, so that all ranks share the code.
template <class Op, int Rank>
auto stored_draw(const char* operation, const Shape<Rank>& shape, Device device, auto... parameters) {
  const auto result = allocate<typename Op::template Result<void>>(operation, shape, device);
  evaluate_into(Trees::of(drawn<Op>(operation, Shape{result.numel()}, device, parameters...)), result.data(), device);
  return result;
}

template <template <class> class Op, class T, Expression E>
auto drawn_like(const char* operation, const E& x) {
  using Element = Chosen<T, typename E::value_type>;
  static_assert(Floating<Element>, "pleat: rand_like and randn_like need a floating-point element type");
  return own_stage(drawn<Op<Element>>(operation, x.shape(), placement_of(x)));
}

/// Rounds an integer down to the digits that `T` has.
template <class T>
int64_t held_up_to(int64_t integer) {
  if constexpr (Floating<T>) {
    const int digits = 64 - std::countl_zero<uint64_t>(integer < 0 ? ~integer : integer);
    return integer & -(int64_t{1} << std::max(digits - digits_of<T>, 0));
  }
  return integer;
}

/// Rounds it up.
template <class T>
int64_t held_from(int64_t integer) {
  return integer == lowest<int64_t>() ? integer : -held_up_to<T>(-integer);
}

}  // namespace PLEAT_DETAIL

/// Restarts the one generator that all threads draw from. Without this, each process draws other numbers.
inline void manual_seed(uint64_t seed) { detail::Draws::seed(seed); }

/// A tensor that is uniform from 0 up to, but without, 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto rand(const Parts&... parts) requires(sizeof...(Parts) > 0) {
  static_assert(detail::Floating<T>, "pleat: rand needs a floating-point element type; for integers use randint");
  return detail::stored_draw<detail::op::Uniform<T>>("rand", detail::list_of(parts...),
                                                     detail::option_in(cpu, parts...));
}

/// A tensor that is normal, with mean 0 and variance 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto randn(const Parts&... parts) {
  static_assert(detail::Floating<T>, "pleat: randn needs a floating-point element type");
  return detail::stored_draw<detail::op::Normal<T>>("randn", detail::list_of(parts...),
                                                    detail::option_in(cpu, parts...));
}

/// A tensor of integers from `low` up to, but without, `high`.
template <class T = int64_t, detail::ListPartOr<Device>... Parts>
auto randint(detail::Integer low, detail::Integer high, const Parts&... parts) {
  if (low.value >= high.value)
    detail::fail<Error>("randint: the range from ", low.value, " to ", high.value, " is empty");
  // Between these two, no number is rounded out of the range.
  const int64_t first = detail::held_from<T>(low.value);
  const int64_t last = detail::held_up_to<T>(high.value - 1);
  if (first > last || !detail::is_in_range<T>(first) || !detail::is_in_range<T>(last)) {
    detail::fail<Error>("randint: the range from ", low.value, " to ", high.value, " does not fit the element type ",
                        detail::name_of(detail::dtype_of<T>));
  }
  const auto count = static_cast<int64_t>(static_cast<uint64_t>(last) - static_cast<uint64_t>(first) + 1);
  return detail::stored_draw<detail::op::UniformInteger<T>>("randint", detail::list_of(parts...),
                                                            detail::option_in(cpu, parts...), first, count);
}

template <class T = float, size_t Rank>
auto rand(detail::Braced<Rank> shape, Device device = cpu) {
  return rand<T>(detail::to_shape<Rank>(shape), device);
}

template <class T = float, size_t Rank>
auto randn(detail::Braced<Rank> shape, Device device = cpu) {
  return randn<T>(detail::to_shape<Rank>(shape), device);
}

template <class T = int64_t, size_t Rank>
auto randint(detail::Integer low, detail::Integer high, detail::Braced<Rank> shape, Device device = cpu) {
  return randint<T>(low, high, detail::to_shape<Rank>(shape), device);
}

/// A tensor of the integers from 0 up to, but without, `count`, in a random order.
template <class T = int64_t>
auto randperm(detail::Integer count, Device device = cpu) {
  detail::check_shape("randperm", Shape{count.value});
  detail::check_steps<T>("randperm", 0, 1, count);
  const auto keys = randint(detail::lowest<int64_t>(), detail::highest<int64_t>(), detail::later<T>(count), device);
  return detail::as<T>(keys.argsort()).eval();
}

/// Lazy, with the shape, element type and device of `x`.
template <class T = void>
auto rand_like(const Expression auto& x) {
  return detail::drawn_like<detail::op::Uniform, T>("rand_like", x);
}

template <class T = void>
auto randn_like(const Expression auto& x) {
  return detail::drawn_like<detail::op::Normal, T>("randn_like", x);
}

/// 1 with the probability `p`, and else 0, lazily and in the element type of `p`.
template <Expression E>
auto bernoulli(const E& p) {
  using T = typename E::value_type;
  static_assert(detail::Floating<T>, "pleat: bernoulli needs floating-point probabilities");
  return cast<T>(rand_like<detail::Compute<T>>(p) < p);
}

}  // namespace pleat
