// Tensors as plain numbers, read through their strides and not by the evaluator.
#pragma once

#include <numeric>

#include "support/values.hpp"

namespace test {

struct Plain {
  Plain(std::vector<int64_t> extents, std::initializer_list<long double> values)
      : shape(std::move(extents)), elements(values) {}
  template <class T>
  Plain(std::vector<int64_t> extents, const std::vector<T>& values)
      : shape(std::move(extents)), elements(values.begin(), values.end()) {}

  bool operator==(const Plain&) const = default;
  friend std::ostream& operator<<(std::ostream& stream, const Plain& x) {
    stream << detail::Dims(x.shape);
    for (const long double element : x.elements) stream << ' ' << element;
    return stream;
  }

  std::vector<int64_t> shape;
  std::vector<long double> elements;
};

template <class T, int Rank>
Plain plain(const Tensor<T, Rank>& x) {
  const Shape<Rank> shape = x.shape();
  Plain result({shape.begin(), shape.end()}, {});
  detail::Dims index(Rank, 0);
  for (int64_t i = 0; i < x.numel(); ++i, detail::advance(index, shape)) {
    result.elements.push_back(x.data()[detail::dot(index, x.strides())]);
  }
  return result;
}

/// 0 to 23.
inline Tensor<float, 3> counting() {
  auto x = empty(2, 3, 4);
  std::iota(x.data(), x.data() + 24, 0);
  return x;
}

/// `part` if the message holds it, and else the message.
inline std::string part_of(const std::string& message, const std::string& part) {
  return message.find(part) == std::string::npos ? message : part;
}

}  // namespace test

/// Checks that the expression throws an `E` whose message holds `part`.
#define CHECK_SAYS(E, part, ...) \
  CHECK_EQ(test::part_of(test::message_of<E>([&] { static_cast<void>(__VA_ARGS__); }), part), part)
