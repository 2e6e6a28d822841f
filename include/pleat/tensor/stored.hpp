// Tensors made from new memory, from literals, or from the caller's own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <pleat/tensor/tensor.hpp>
#include <ranges>
#include <type_traits>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// Appends a literal's elements. Its first list at each depth sets that axis's extent.
template <class T, class Item>
void read_literal(std::initializer_list<Item> list, Dims& shape, int depth, std::vector<T>& elements) {
  if (depth == shape.size()) shape.push_back(std::ssize(list));
  if (std::ssize(list) != shape[depth]) {
    fail("tensor: a list of ", list.size(), " stands beside one of ", shape[depth], " along axis ", depth);
  }
  for (const Item& item : list) {
    if constexpr (std::is_same_v<Item, T>) {
      elements.push_back(item);
    } else {
      read_literal(item, shape, depth + 1, elements);
    }
  }
}

}  // namespace PLEAT_DETAIL

/// A contiguous tensor whose elements are not set. A `Device` may follow the extents.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto empty(const Parts&... parts) {
  return detail::allocate<T>("empty", detail::list_of(parts...), detail::option_in(cpu, parts...));
}

/// Without this, `empty(x.shape())` would call `std::empty`.
template <class T = float, int Rank>
auto empty(const Shape<Rank>& shape) {
  return empty<T>(shape, cpu);
}

template <class T = float, size_t Rank>
auto empty(detail::Braced<Rank> shape, Device device = cpu) {
  return empty<T>(detail::to_shape<Rank>(shape), device);
}

/// With the shape, element type and device of `x`, which is not evaluated.
template <class T = void, Expression E>
auto empty_like(const E& x) {
  return empty<std::conditional_t<std::is_void_v<T>, typename E::value_type, T>>(x.shape(), x.device());
}

/// A copy of `values`, in row-major order. One extent may be -1. Without extents, the tensor has one axis.
template <class T, detail::ListPart... Parts>
auto from_vector(const std::vector<T>& values, const Parts&... extents) {
  const int64_t count = std::ssize(values);
  if constexpr (sizeof...(Parts) == 0) {
    return from_vector(values, count);
  } else {
    const detail::Dims shape = detail::infer_extent("from_vector", detail::list_of(extents...), count, Shape{count});
    auto result = empty<T>(detail::to_shape<detail::length_of<Parts...>>(shape));
    std::copy(values.begin(), values.end(), result.data());
    return result;
  }
}

template <class T, size_t Rank>
auto from_vector(const std::vector<T>& values, detail::Braced<Rank> shape) {
  return from_vector(values, detail::to_shape<Rank>(shape));
}

namespace PLEAT_DETAIL {

template <class T, int Rank>
Tensor<T, Rank> from_literal(const auto& literal) {
  Dims shape;
  std::vector<T> elements;
  read_literal(literal, shape, 0, elements);
  shape.resize(Rank, 0);
  return from_vector(elements, to_shape<Rank>(shape));
}

/// A tensor over memory that lives as long as `owner`.
template <class T, int Rank>
Tensor<T, Rank> adopt(const char* operation, T* data, const Shape<Rank>& shape, const Shape<Rank>& strides,
                      Device device, std::shared_ptr<void> owner) {
  check_shape(operation, shape);
  const Range range = reach(operation, shape, strides);
  if (data == nullptr && range.size() > 0) fail<Error>(operation, ": the pointer to shape ", shape, " is null");
  auto* start = reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(data + range.begin));
  auto storage = std::make_shared<Storage>(Storage{start, range.size() * int64_t{sizeof(T)}, std::move(owner)});
  return Trees::tensor(Leaf<T, Rank>{{shape, device}, strides, data, std::move(storage)});
}

}  // namespace PLEAT_DETAIL

/// A tensor of the literal's type, with up to 5 axes: `tensor({{1.f, 2.f}, {3.f, 4.f}})`.
template <detail::Scalar T>
Tensor<T, 0> tensor(T value) {
  return from_vector(std::vector{value}, Shape<0>{});
}
template <detail::Scalar T>
Tensor<T, 1> tensor(std::initializer_list<T> values) {
  return detail::from_literal<T, 1>(values);
}
template <detail::Scalar T>
Tensor<T, 2> tensor(std::initializer_list<std::initializer_list<T>> values) {
  return detail::from_literal<T, 2>(values);
}
template <detail::Scalar T>
Tensor<T, 3> tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> values) {
  return detail::from_literal<T, 3>(values);
}
template <detail::Scalar T>
Tensor<T, 4> tensor(
    std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<T>>>> values) {
  return detail::from_literal<T, 4>(values);
}
template <detail::Scalar T>
Tensor<T, 5> tensor(
    std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<T>>>>>
        values) {
  return detail::from_literal<T, 5>(values);
}

/// A tensor over memory that the caller owns and keeps alive. Strides count elements. A pointer to const is read-only.
template <class T, int Rank>
Tensor<T, Rank> borrow(T* data, const Shape<Rank>& shape, const std::type_identity_t<Shape<Rank>>& strides,
                       Device device = cpu) {
  return detail::adopt("borrow", data, shape, strides, device, nullptr);
}

template <class T, int Rank>
Tensor<T, Rank> borrow(T* data, const Shape<Rank>& shape, Device device = cpu) {
  detail::check_shape("borrow", shape);
  return borrow(data, shape, detail::to_shape<Rank>(detail::row_major_strides(shape)), device);
}

template <class T, size_t Rank>
auto borrow(T* data, detail::Braced<Rank> shape, const Shape<int{Rank}>& strides, Device device = cpu) {
  return borrow(data, detail::to_shape<Rank>(shape), strides, device);
}

template <class T, size_t Rank>
auto borrow(T* data, detail::Braced<Rank> shape, Device device = cpu) {
  return borrow(data, detail::to_shape<Rank>(shape), device);
}

// The reference keeps an array, which is a range, from being taken for a pointer to one element.
template <class T>
auto borrow(T* const& data) {
  return borrow(data, Shape<0>{});
}

template <class T>
auto borrow(T* data, detail::Number auto first, detail::Number auto... rest) {
  return borrow(data, detail::list_of(first, rest...));
}

/// A tensor over all of a vector, array, span or other contiguous range, which the caller keeps alive. One extent may
/// be -1. Without extents, the tensor has one axis.
template <std::ranges::contiguous_range Range, detail::ListPart... Parts>
requires(sizeof...(Parts) == 0 || !std::is_array_v<std::remove_reference_t<Range>>)  //
    auto borrow(Range&& range, const Parts&... extents) {
  static_assert(std::ranges::borrowed_range<Range>,
                "pleat: a temporary cannot be borrowed; name it, or use from_vector");
  const int64_t count = std::ranges::distance(range);
  if constexpr (sizeof...(Parts) == 0) {
    return borrow(std::ranges::data(range), Shape{count});
  } else {
    const detail::Dims shape = detail::infer_extent("borrow", detail::list_of(extents...), count, Shape{count});
    return borrow(std::ranges::data(range), detail::to_shape<detail::length_of<Parts...>>(shape));
  }
}

template <std::ranges::contiguous_range Range, size_t Rank>
requires(!std::is_array_v<std::remove_reference_t<Range>>) auto borrow(Range&& range, detail::Braced<Rank> shape) {
  return borrow(std::forward<Range>(range), detail::to_shape<Rank>(shape));
}

}  // namespace pleat
