// Comparisons of whole expressions. They evaluate at once.
#pragma once

#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

template <class Self>
class ComparisonMethods {
 public:
  /// Whether the shapes and all elements are equal.
  bool equal(const Expression auto& other) const {
    return self().shape() == other.shape() && (self() == other).all().item();
  }

  /// Whether each element is within `atol + rtol * abs(other)` of `other`'s. The two broadcast.
  template <Expression E>
  bool allclose(const E& other, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false) const {
    using Wide = std::conditional_t<std::is_same_v<Compute<OperandType<op::Add, Self, E>>, float>, float, double>;
    const auto a = as<Wide>(self());
    const auto b = as<Wide>(other);
    const auto distance = (a - b).abs();
    const auto near = (distance <= atol + rtol * b.abs()) & ~distance.isinf();
    return (near | (a == b) | (a.isnan() & b.isnan() & equal_nan)).all().item();
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace PLEAT_DETAIL

bool equal(const Expression auto& a, const Expression auto& b) { return a.equal(b); }
PLEAT_FREE_FUNCTION(allclose)

}  // namespace pleat
