// The parts of a matrix above and below a diagonal.
#pragma once

#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>

namespace pleat {
namespace detail {

template <class Self, class T, int Rank>
class TriangleMethods {
 public:
  /// Zeros below, or above, a diagonal of the last two axes. A positive `diagonal` is above the main one.
  auto triu(Integer diagonal = 0) const { return where(diagonal_numbers() >= diagonal.value, self(), T{}); }
  auto tril(Integer diagonal = 0) const { return where(diagonal_numbers() <= diagonal.value, self(), T{}); }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  auto diagonal_numbers() const {
    static_assert(Rank >= 2, "pleat: triu and tril need at least 2 axes");
    return indices(self().size(-1)) - indices<1>(self().size(-2));
  }
};

}  // namespace detail

PLEAT_FREE_FUNCTION(triu)
PLEAT_FREE_FUNCTION(tril)

}  // namespace pleat
