// `x(0, Slice{1, 3}, newaxis, ellipsis)`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/restriding.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/picking.hpp>
#include <type_traits>

namespace pleat {

/// Python's `start:stop:step`. `Slice{}` is `:`, and `Slice{59}` is `59:`. As in PyTorch, the step is positive.
struct Slice {
  std::optional<detail::Integer> start{};
  std::optional<detail::Integer> stop{};
  std::optional<detail::Integer> step{};
};

/// Python's `None` in a subscript: a new axis of extent 1.
inline constexpr struct NewAxis {
} newaxis;

/// Python's `...`: all the axes that the other subscripts leave.
inline constexpr struct Ellipsis {
} ellipsis;

namespace PLEAT_DETAIL {

template <class T>
concept Subscript =
    Number<T> || std::is_same_v<T, Slice> || std::is_same_v<T, NewAxis> || std::is_same_v<T, Ellipsis> || Expression<T>;

/// Turns subscripts, given from left to right, into one restriding.
class Subscripting {
 public:
  Subscripting(DimsRef shape, int unnamed_axes)
      : shape_(shape), unnamed_axes_(unnamed_axes), result_{.walks = {}, .origin = Dims(length(shape), 0)} {}

  void take(Integer index) {
    result_.origin[axis_] = wrap_index("subscript", index, axis_, shape_);
    ++axis_;
  }
  void take(const Slice& slice) {
    const int64_t step = slice.step.value_or(1);
    const Sliced sliced = resolve_slice(shape_[axis_], slice.start, slice.stop, step);
    result_.origin[axis_] = sliced.start;
    result_.walks.push_back(walk(sliced.count, axis_++, step));
  }
  void take(NewAxis /*newaxis*/) { result_.walks.push_back(walk(1)); }
  void take(Ellipsis /*ellipsis*/) {
    for (; unnamed_axes_ > 0; --unnamed_axes_) take(Slice{});
  }

  /// A tensor's axes are left whole, to be picked from afterwards.
  template <Expression E>
  void take(const E& /*subscript*/) {
    for (int i = 0; i < picked_axes<E>(); ++i) {
      picked_.push_back(result_.walks.size());
      take(Slice{});
    }
  }

  const Dims& picked() const { return picked_; }

  const Restriding& finish() {
    take(ellipsis);
    return result_;
  }

 private:
  DimsRef shape_;
  int unnamed_axes_;
  int axis_ = 0;
  Restriding result_;
  Dims picked_;
};

template <class Self, int Rank>
class SubscriptMethods {
 public:
  /// Indexes as Python does. The result is an expression even if every axis is indexed; `item()` gives the number.
  /// A mask is read at once, and a tensor of integers when the result is.
  template <Subscript... Ts>
  auto operator()(const Ts&... subscripts) const {
    constexpr int dropped = (int{Number<Ts>} + ... + 0);
    constexpr int named = dropped + count_of<Slice, Ts...> + (picked_axes<Ts>() + ... + 0);
    static_assert(named <= Rank, "pleat: there are more subscripts than the tensor has axes");
    static_assert(count_of<Ellipsis, Ts...> <= 1, "pleat: a subscript can have only one ellipsis");
    const Self& self = static_cast<const Self&>(*this);
    Subscripting subscripting(Trees::of(self).shape, Rank - named);
    (subscripting.take(subscripts), ...);
    auto view =
        restrided<std::max(Rank - dropped, 0) + count_of<NewAxis, Ts...>>("subscript", self, subscripting.finish());
    if constexpr ((Expression<Ts> || ...)) {
      return picked(view, subscripting.picked(), subscripts...);
    } else {
      return view;
    }
  }

 private:
  template <class T, class... Ts>
  static constexpr int count_of = (int{std::is_same_v<T, Ts>} + ... + 0);
};

}  // namespace PLEAT_DETAIL
}  // namespace pleat
