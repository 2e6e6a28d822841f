// Joining expressions, and cutting one into pieces.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/forward.hpp>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

template <Expression E>
auto joined(const char* operation, std::span<const E> parts, int64_t dim) {
  static_assert(E::rank > 0, "pleat: tensors of rank 0 have no axis to be joined along; use stack");
  if (parts.empty()) fail(operation, ": there is nothing to join");
  Join<TreeOf<E>> node{{parts[0].shape()}, {}, wrap_axis(operation, dim, parts[0].shape())};
  int64_t& extent = node.shape[node.axis] = 0;
  std::vector<TreeOf<E>> children;
  for (const E& part : parts) {
    auto others = part.shape();
    const int64_t own = std::exchange(others[node.axis], extent);
    if (others != node.shape) {
      fail(operation, ": shapes ", parts[0].shape(), " and ", part.shape(), " may differ only along axis ", node.axis);
    }
    extent += own;
    check_shape(operation, node.shape);
    node.placement = common_placement(operation, {node.placement, placement_of(part)});
    children.push_back(Trees::of(part));
  }
  node.children = std::make_shared<const std::vector<TreeOf<E>>>(std::move(children));
  return lazy(std::move(node));
}

template <Expression E>
auto stacked(std::span<const E> parts, int64_t dim) {
  std::vector<decltype(parts[0].unsqueeze(0))> layers;
  for (const E& part : parts) {
    if (part.shape() != parts[0].shape()) fail("stack: shapes ", parts[0].shape(), " and ", part.shape(), " differ");
    layers.push_back(part.unsqueeze(dim));
  }
  return joined("stack", std::span(std::as_const(layers)), dim);
}

/// The expressions, promoted and given one type.
template <Expression... Es>
auto alike(const std::tuple<Es...>& parts) {
  static_assert(std::min({std::decay_t<Es>::rank...}) == std::max({std::decay_t<Es>::rank...}),
                "pleat: the tensors to be joined must have the same rank");
  using T = OperandType<op::Add, std::decay_t<Es>...>;
  return std::apply([](const auto&... part) { return sealed_alike(as<T>(part)...); }, parts);
}

/// Braces cannot deduce the type and rank of unlike expressions. They make a list of these, which gets a clear error.
struct UnlikePart {
  UnlikePart(const Expression auto& /*part*/) {}
};
using UnlikeParts = std::initializer_list<UnlikePart>;

/// A vector that is known to have `Count` expressions, so that `auto [a, b]` can take them.
template <class E, size_t Count>
struct Cuts : std::vector<E> {
  template <size_t Index>
  E get() const {
    return this->at(Index);
  }
};

template <class Self, int Rank>
class CuttingMethods {
 public:
  /// Views of `size` along `dim`. The last may be shorter.
  auto split(Number auto size, Integer dim = 0) const {
    const int64_t extent = self().size(dim);
    const int64_t each = Integer(size);
    if (extent > 0 || each < 0) check_positive("split", "size", each);
    std::vector<int64_t> sizes(extent == 0 ? 1 : ceil_div(extent, each), each);
    sizes.back() = extent - (std::ssize(sizes) - 1) * each;
    return split(sizes, dim);
  }

  /// Views of the given sizes, which add up to the extent of `dim`.
  auto split(const std::vector<int64_t>& sizes, Integer dim = 0) const {
    std::vector<decltype(self().narrow(0, 0, 0))> pieces;
    int64_t start = 0;
    for (const int64_t size : sizes) {
      if (size < 0 || size > self().size(dim) - start) break;
      pieces.push_back(self().narrow(dim, std::exchange(start, start + size), size));
    }
    if (pieces.size() != sizes.size() || start != self().size(dim)) {
      fail("split: the sizes do not add up to the ", self().size(dim), " of axis ", dim.value, " of shape ",
           self().shape());
    }
    return pieces;
  }

  /// The same for sizes in braces, and `auto [a, b]` can take the result.
  template <size_t Count>
  auto split(const int64_t (&sizes)[Count], Integer dim = 0) const {  // NOLINT(modernize-avoid-c-arrays)
    return counted<Count>(split(std::vector(sizes, sizes + Count), dim));
  }

  /// At most `count` views of one size, but for the last.
  auto chunk(Integer count, Integer dim = 0) const {
    check_positive("chunk", "count", count);
    const int64_t extent = self().size(dim);
    return extent == 0 ? split(std::vector<int64_t>(count, 0), dim) : split(ceil_div(extent, count), dim);
  }

  /// Just as many views as a constant says: `auto [a, b] = x.chunk(2_c)`. It throws where there would be fewer.
  template <IntegerConstant Count>
  auto chunk(Count count, Integer dim = 0) const {
    static_assert(Count::value > 0, "pleat: chunk needs a positive count");
    auto pieces = chunk(Integer(count), dim);
    if (std::ssize(pieces) != Count::value) {
      fail("chunk: axis ", dim.value, " of shape ", self().shape(), " gives ", pieces.size(), " chunks, not ",
           Integer(count).value);
    }
    return counted<Count::value>(std::move(pieces));
  }

  /// One view for each index of `dim`, without that axis.
  auto unbind(Integer dim = 0) const {
    std::vector<decltype(self().select(0, 0))> pieces;
    for (int64_t index = 0; index < self().size(dim); ++index) pieces.push_back(self().select(dim, index));
    return pieces;
  }

  /// Each slice along `dim` less the one before it, `n` times over. For `bool`, whether the two differ.
  auto diff(Integer n = 1, Integer dim = -1) const {
    if (n < 0) fail("diff: the order must not be negative, but is ", n.value);
    const int axis = wrap_axis("diff", dim, self().shape());
    auto result = sealed(self());
    for (int64_t round = 0; round < n && result.size(axis) > 0; ++round) {
      using Op = std::conditional_t<std::is_same_v<typename Self::value_type, bool>, op::Xor, op::Sub>;
      result = sealed(elementwise(Op{}, result.slice(axis, 1), result.slice(axis, 0, -1)));
    }
    return result;
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  template <size_t Count, class E>
  static Cuts<E, Count> counted(std::vector<E> pieces) {
    return {std::move(pieces)};
  }
};

}  // namespace PLEAT_DETAIL

/// One after another along `dim`, lazily. A tuple may mix expressions and element types.
template <Expression E>
auto cat(const std::vector<E>& parts, detail::Integer dim = 0) {
  return detail::joined<E>("cat", parts, dim);
}
template <Expression E>
auto cat(std::initializer_list<E> parts, detail::Integer dim = 0) {
  return detail::joined<E>("cat", {parts.begin(), parts.size()}, dim);
}
template <Expression... Es>
auto cat(const std::tuple<Es...>& parts, detail::Integer dim = 0) {
  return cat(detail::alike(parts), dim);
}
void cat(detail::UnlikeParts, detail::Integer = 0) = delete;  // pleat: unlike parts need cat(std::tuple{a, b})

/// Along a new axis `dim`, lazily.
template <Expression E>
auto stack(const std::vector<E>& parts, detail::Integer dim = 0) {
  return detail::stacked<E>(parts, dim);
}
template <Expression E>
auto stack(std::initializer_list<E> parts, detail::Integer dim = 0) {
  return detail::stacked<E>({parts.begin(), parts.size()}, dim);
}
template <Expression... Es>
auto stack(const std::tuple<Es...>& parts, detail::Integer dim = 0) {
  return stack(detail::alike(parts), dim);
}
void stack(detail::UnlikeParts, detail::Integer = 0) = delete;  // pleat: unlike parts need stack(std::tuple{a, b})

auto split(const Expression auto& x, detail::Number auto size, detail::Integer dim = 0) { return x.split(size, dim); }
auto split(const Expression auto& x, const std::vector<int64_t>& sizes, detail::Integer dim = 0) {
  return x.split(sizes, dim);
}
template <Expression E, size_t Count>
auto split(const E& x, const int64_t (&sizes)[Count], detail::Integer dim = 0) {  // NOLINT(modernize-avoid-c-arrays)
  return x.split(sizes, dim);
}
PLEAT_FREE_FUNCTION(chunk)
PLEAT_FREE_FUNCTION(unbind)
PLEAT_FREE_FUNCTION(diff)

}  // namespace pleat

template <class E, size_t Count>
struct std::tuple_size<pleat::detail::Cuts<E, Count>> : std::integral_constant<size_t, Count> {};
template <size_t Index, class E, size_t Count>
struct std::tuple_element<Index, pleat::detail::Cuts<E, Count>> : std::type_identity<E> {};
