// Writing into a tensor's memory. A write behaves as if its whole right side were read first.
#pragma once

#include <pleat/core/lease.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/tensor/methods.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// The result of an in-place operation on a `Destination`.
template <class Destination, class Result>
const Result& in_place(const Result& result) {
  static_assert(kind_of(dtype_of<typename Result::value_type>) <= kind_of(dtype_of<typename Destination::value_type>),
                "pleat: this in-place operation gives floating-point values or integers that the tensor cannot hold");
  return result;
}

/// Each method throws if the destination's own elements overlap, and leaves it unchanged on any error.
template <class Self, class Stored, int Rank>
class WriteMethods {
 public:
  /// Writes `source`, broadcast and converted.
  const Self& copy_(const ExpressionOrScalar auto& source) const { return write("copy_", source); }
  const Self& fill_(const ExpressionOrScalar auto& value) const { return write("fill_", value); }
  const Self& zero_() const { return write("zero_", 0); }

  const Self& add_(const ExpressionOrScalar auto& other) const { return update("add_", self() + other); }
  const Self& sub_(const ExpressionOrScalar auto& other) const { return update("sub_", self() - other); }
  const Self& mul_(const ExpressionOrScalar auto& other) const { return update("mul_", self() * other); }
  const Self& div_(const ExpressionOrScalar auto& other) const { return update("div_", self() / other); }
  const Self& operator+=(const ExpressionOrScalar auto& other) const { return add_(other); }
  const Self& operator-=(const ExpressionOrScalar auto& other) const { return sub_(other); }
  const Self& operator*=(const ExpressionOrScalar auto& other) const { return mul_(other); }
  const Self& operator/=(const ExpressionOrScalar auto& other) const { return div_(other); }
  const Self& operator%=(const ExpressionOrScalar auto& other) const { return update("%=", self() % other); }
  const Self& operator&=(const ExpressionOrScalar auto& other) const { return update("&=", self() & other); }
  const Self& operator|=(const ExpressionOrScalar auto& other) const { return update("|=", self() | other); }
  const Self& operator^=(const ExpressionOrScalar auto& other) const { return update("^=", self() ^ other); }

  const Self& abs_() const { return update("abs_", self().abs()); }
  const Self& relu_() const { return update("relu_", self().relu()); }
  const Self& sigmoid_() const { return update("sigmoid_", self().sigmoid()); }
  const Self& tanh_() const { return update("tanh_", self().tanh()); }
  const Self& clamp_(const ExpressionOrScalar auto& low, const ExpressionOrScalar auto& high) const {
    return update("clamp_", self().clamp(low, high));
  }
  const Self& masked_fill_(const Expression auto& mask, const ExpressionOrScalar auto& value) const {
    return update("masked_fill_", self().masked_fill(mask, value));
  }

 private:
  using T = std::remove_const_t<Stored>;

  const Self& self() const { return static_cast<const Self&>(*this); }

  template <class Source>
  const Self& write(const char* operation, const Source& source) const {
    static_assert(!std::is_const_v<Stored>, "pleat: a tensor of const elements cannot be written to");
    if constexpr (Scalar<Source>) {
      write(operation, filled(operation, fitted<T>(operation, source), self().shape()));
    } else if constexpr (!std::is_same_v<typename Source::value_type, T>) {
      write(operation, cast<T>(source));
    } else if constexpr (!std::is_const_v<Stored>) {
      static_assert(Source::rank <= Rank, "pleat: the right side of a write has more axes than the destination");
      check_storable<TreeOf<Source>>();
      const auto& leaf = Trees::of(self());
      const bool alike = leaf.placement == cpu && self().is_contiguous() && source.shape() == leaf.shape;
      if (alike && ran_directly(Trees::of(source), leaf.data)) return self();
      const Lease<Graph> graph;
      graph->placement = leaf.placement;
      graph->write(operation, graph->lower(operation, Trees::of(source)), leaf.data, leaf.shape, leaf.strides);
      Engine::overwrite(*graph);
    }
    return self();
  }

  const Self& update(const char* operation, const auto& result) const {
    return write(operation, in_place<Self>(result));
  }
};

}  // namespace pleat::PLEAT_DETAIL
