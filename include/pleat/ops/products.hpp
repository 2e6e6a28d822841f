// Matrix products. Each is a sum of broadcast products, which the planner recognises.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/ops/statistics.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

/// An operand of a contraction. Narrow types are widened once, and not for each product that they are in.
template <Expression E>
auto factor(const E& x) {
  return own_stage(as<Compute<typename E::value_type>>(x));
}

/// The sums of `terms` over its last `Count` axes, in its own element type.
template <int Count, Expression E>
auto sum_of_last(const E& terms) {
  auto kept = terms.shape();
  std::fill(kept.end() - Count, kept.end(), 1);
  return reshaped(reduced<op::Sum>(terms, 0, kept), to_shape<E::rank - Count>(kept));
}

template <Expression... Es>
constexpr void check_same_elements() {
  static_assert(std::min({dtype_of<typename Es::value_type>...}) == std::max({dtype_of<typename Es::value_type>...}),
                "pleat: the operands of a product must have the same element type; use cast");
}

/// `a @ b`, not yet narrowed to the operands' type.
template <Expression A, Expression B>
auto wide_matmul(const char* operation, const A& a, const B& b) {
  static_assert(A::rank > 0 && B::rank > 0, "pleat: the operands of a matrix product need at least one axis");
  check_same_elements<A, B>();
  const auto a_shape = a.shape();
  const auto b_shape = b.shape();
  Dims batch(std::max({A::rank, B::rank, 2}) - 2, 1);
  if (a_shape.back() != b_shape[std::max(B::rank - 2, 0)] ||
      !broadcast_into(batch, DimsRef(a_shape).first(std::max(A::rank - 2, 0))) ||
      !broadcast_into(batch, DimsRef(b_shape).first(std::max(B::rank - 2, 0)))) {
    fail(operation, ": shapes ", a_shape, " and ", b_shape, " cannot be multiplied");
  }
  if constexpr (B::rank == 1) {
    return sum_of_last<1>(factor(a) * factor(b));
  } else if constexpr (A::rank == 1) {
    return sum_of_last<1>(factor(a) * factor(b).transpose(-2, -1));
  } else {
    return sum_of_last<1>(factor(a).unsqueeze(-2) * factor(b).transpose(-2, -1).unsqueeze(-3));
  }
}

template <class Self, class T, int Rank>
class ProductMethods {
 public:
  /// The matrix product of the last two axes. The others broadcast, and a list stands for a row or a column.
  auto matmul(const Expression auto& other) const { return as<T>(wide_matmul("matmul", self(), other)); }

  template <Expression E>
  auto mm(const E& other) const {
    static_assert(Rank == 2 && E::rank == 2, "pleat: mm needs two matrices; use matmul");
    return as<T>(wide_matmul("mm", self(), other));
  }

  template <Expression E>
  auto bmm(const E& other) const {
    static_assert(Rank == 3 && E::rank == 3, "pleat: bmm needs two batches of matrices; use matmul");
    if (self().size(0) != other.size(0))
      fail("bmm: the batches of shapes ", self().shape(), " and ", other.shape(), " differ");
    return as<T>(wide_matmul("bmm", self(), other));
  }

  template <Expression E>
  auto dot(const E& other) const {
    static_assert(Rank == 1 && E::rank == 1, "pleat: dot needs two lists; use matmul");
    return as<T>(wide_matmul("dot", self(), other));
  }

  template <Expression E>
  auto outer(const E& other) const {
    static_assert(Rank == 1 && E::rank == 1, "pleat: outer needs two lists");
    return self().unsqueeze(1) * other.unsqueeze(0);
  }

  auto trace() const {
    static_assert(Rank == 2, "pleat: trace needs a matrix");
    return self().diagonal().sum();
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace PLEAT_DETAIL

auto matmul(const Expression auto& a, const Expression auto& b) { return a.matmul(b); }
auto mm(const Expression auto& a, const Expression auto& b) { return a.mm(b); }
auto bmm(const Expression auto& a, const Expression auto& b) { return a.bmm(b); }
auto dot(const Expression auto& a, const Expression auto& b) { return a.dot(b); }
auto outer(const Expression auto& a, const Expression auto& b) { return a.outer(b); }
auto trace(const Expression auto& x) { return x.trace(); }

}  // namespace pleat
