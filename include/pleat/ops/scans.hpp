// Running totals and extremes, and linear recurrences.
#pragma once

#include <cstdint>
#include <pleat/expr/reducers.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/forward.hpp>
#include <tuple>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

/// The scan of a scalar operation. As in PyTorch, floating-point sums and products run in `double`.
template <class Op, class T, class Total = std::conditional_t<Floating<T> && !Op::fits, double, T>>
struct Running : Reducer<Types<T>, Types<Total>, T> {
  static constexpr int cost = 4;
  static constexpr bool is_self_adjoint = std::derived_from<Op, op::Add>;

  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    return std::tuple{compute<Op, Total>(std::get<0>(before), std::get<0>(after))};
  }
};

template <class Op, Expression E>
auto scanned(const E& x, int axis) {
  return scanned(Op::name, Running<Op, typename E::value_type>{}, axis, x);
}

/// Of elements and their indices: the index of the last extreme.
template <class Extreme, class T>
struct LastExtreme : Reducer<Types<int64_t, T>, Types<int64_t, T>, int64_t> {
  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    const auto& [index, value] = before;
    const auto& [later_index, later] = after;
    const auto loses = (std::is_same_v<Extreme, op::Amax> ? value <= later : later <= value) | later.isnan();
    return std::tuple{where(loses, later_index, index), where(loses, later, value)};
  }
};

/// The largest element, and the sum of the exponentials of the elements less that.
template <class T, class Sum = T>
struct LogSumExp : Reducer<Types<T>, Types<T, Sum>, T> {
  static constexpr int cost = 24 * sizeof(Sum) / sizeof(float);

  PLEAT_INLINE static auto lift(const auto& element) { return std::tuple{std::get<0>(element), 1}; }

  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    const auto& [top, sum] = before;
    const auto& [later_top, later_sum] = after;
    // The two tops may be the same infinity.
    const auto ratio = cast<Sum>(where(top == later_top, 0, -(top - later_top).abs()).exp());
    return std::tuple{maximum(top, later_top),
                      where(top < later_top, sum * ratio + later_sum, sum + later_sum * ratio)};
  }

  PLEAT_INLINE static auto finish(const auto& state) { return std::get<0>(state) + cast<T>(std::get<1>(state)).log(); }
};

/// Of gains and offsets: the offset and the gain of `h -> gain * h + offset`.
template <class T>
struct Affine : Reducer<Types<T, T>, Types<T, T>, T> {
  static constexpr int cost = 4;
  static constexpr bool is_self_adjoint = true;

  PLEAT_INLINE static auto lift(const auto& element) { return std::tuple{std::get<1>(element), std::get<0>(element)}; }

  PLEAT_INLINE static auto extend(const auto& state, const auto& element) {
    const auto& [gain, offset] = element;
    return std::tuple{compute<op::MulAdd, T>(gain, std::get<0>(state), offset), std::get<1>(state)};
  }

  /// A product of gains may overflow where no step does, and must then leave a total of 0 alone.
  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    const auto& [total, first_gain] = before;
    const auto& [offset, gain] = after;
    return std::tuple{compute<op::MulAdd, T>(where((total == 0) & gain.isinf(), 0, gain), total, offset),
                      where((first_gain == 0) | (gain == 0), 0, first_gain * gain)};
  }
};

/// `x`, one step later along `axis`.
template <Expression E>
auto delayed(const E& x, int axis, typename E::value_type first) {
  Shape<E::rank> before;
  before[axis] = 1;
  return padded("scan", x, before, x.shape(), PadMode::constant, first);
}

/// For operands of one type in which arithmetic is done.
template <Expression Gains, Expression Offsets>
auto recurrence(const Gains& gains, const Offsets& offsets, int axis) {
  const auto scan = [&](const auto& terms) {
    return scanned("linear_recurrence", Affine<typename Offsets::value_type>{}, axis, gains.detach(), terms);
  };
  if constexpr (MayVary<Gains>) {
    const auto values = scan(offsets.detach());
    return with_gradient_of(values, scan(gains * delayed(values, axis, 0) + offsets));
  } else {
    return scan(offsets);
  }
}

/// The gradient of a running product holds where there are zeros too.
template <Expression E>
auto running_product(const E& x, int axis) {
  const auto fixed = x.detach();
  const auto values = scanned<op::Prod>(fixed, axis);
  if constexpr (MayVary<E>) {
    const auto first_zero = (fixed == 0) & (scanned<op::Sum>(cast<int64_t>(fixed == 0), axis) == 1);
    const auto before = values * scanned<op::Sum>(x / where(fixed == 0, inf, fixed), axis);
    const auto after =
        scanned<op::Prod>(where(first_zero, 1, fixed), axis) * scanned<op::Sum>(where(first_zero, x, 0), axis);
    return with_gradient_of(values, before + after);
  } else {
    return values;
  }
}

template <class Self, class T, int Rank>
class ScanMethods {
 public:
  /// The running sums along `dim`. Those of integers are `int64_t`, unless the elements are first cast to a `Result`.
  template <class Result = void>
  auto cumsum(Integer dim) const {
    using Given = std::conditional_t<std::is_void_v<Result>, SumType, Result>;
    static_assert(Element<Given>, "pleat: cumsum needs one of pleat's element types");
    using Total = std::conditional_t<std::is_same_v<Given, bool>, int64_t, Compute<Given>>;
    return finish<Given>(scanned<op::Sum>(as<Total>(as<Given>(lines())), axis_for("cumsum", dim)));
  }

  auto cumprod(Integer dim) const {
    return finish<SumType>(running_product(as<Accumulator<T>>(lines()), axis_for("cumprod", dim)));
  }

  /// The running extremes, and where each is. Of equal elements, the last counts.
  auto cummax(Integer dim) const { return running_extreme<op::Amax>("cummax", dim); }
  auto cummin(Integer dim) const { return running_extreme<op::Amin>("cummin", dim); }

  auto logcumsumexp(Integer dim) const {
    static_assert(Floating<T>, "pleat: logcumsumexp needs floating-point elements; use cast<float>(x)");
    const int axis = axis_for("logcumsumexp", dim);
    const auto x = widened(lines());
    const auto values = scanned("logcumsumexp", LogSumExp<Compute<T>, double>{}, axis, x.detach());
    if constexpr (MayVary<Self>) {
      const auto share = [&](const auto& term) { return where(term == -inf, 0, (term - values).exp()); };
      const auto stand_in = recurrence(share(delayed(values, axis, -inf)), x * own_stage(share(x.detach())), axis);
      return finish<T>(with_gradient_of(values, stand_in));
    } else {
      return finish<T>(values);
    }
  }

 private:
  using SumType = std::conditional_t<Floating<T>, T, int64_t>;

  const Self& self() const { return static_cast<const Self&>(*this); }
  int axis_for(const char* operation, int64_t dim) const { return wrap_axis(operation, dim, self().shape()); }

  /// A scalar is a line of one element.
  auto lines() const {
    if constexpr (Rank == 0) {
      return reshaped(self(), Shape{1});
    } else {
      return self();
    }
  }

  template <class Result>
  auto finish(const auto& wide) const {
    return reshaped(as<Result>(wide), self().shape());
  }

  template <class Extreme>
  auto running_extreme(const char* operation, int64_t dim) const {
    const int axis = axis_for(operation, dim);
    const auto x = lines();
    const auto places = along_axis<x.rank>(indices(x.size(axis)), axis);
    const auto found = scanned(operation, LastExtreme<Extreme, T>{}, axis, places, x.detach());
    const auto extremes = scanned<Extreme>(x.detach(), axis);
    auto values = [&] {
      if constexpr (MayVary<Self>) {
        return finish<T>(with_gradient_of(extremes, gathered(operation, x, axis, found)));
      } else {
        return finish<T>(extremes);
      }
    }();
    auto where_found = finish<int64_t>(found);
    return ValuesAndIndices<decltype(values), decltype(where_found)>{values, where_found};
  }
};

}  // namespace PLEAT_DETAIL

template <class Result = void>
auto cumsum(const Expression auto& x, detail::Integer dim) {
  return x.template cumsum<Result>(dim);
}
PLEAT_FREE_FUNCTION(cumprod)
PLEAT_FREE_FUNCTION(cummax)
PLEAT_FREE_FUNCTION(cummin)
PLEAT_FREE_FUNCTION(logcumsumexp)

/// `h[t] = a[t] * h[t - 1] + b[t]` along `dim`, from `h[0] = b[0]` on. The two broadcast, and `a` may be a number.
template <detail::ExpressionOrScalar A, Expression B>
auto linear_recurrence(const A& a, const B& b, detail::Integer dim) {
  using T = detail::OperandType<detail::op::Mul, A, B>;
  using Wide = detail::Compute<T>;
  const auto gains = [&] {
    if constexpr (Expression<A>) {
      return detail::as<Wide>(a);
    } else {
      return detail::filled("linear_recurrence", detail::scalar_operand<detail::op::Mul, T>(a), Shape<0>{});
    }
  }();
  const auto shape = detail::common_shape("linear_recurrence", gains, b);
  static_assert(B::rank + gains.rank > 0, "pleat: a tensor of rank 0 has no axis to scan along");
  return detail::as<T>(
      detail::recurrence(gains, detail::as<Wide>(b), detail::wrap_axis("linear_recurrence", dim, shape)));
}

}  // namespace pleat
