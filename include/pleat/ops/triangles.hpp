// The parts of a matrix above, on and below a diagonal.
#pragma once

#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

template <class Self, class T, int Rank>
class TriangleMethods {
 public:
  /// Zeros below, or above, a diagonal of the last two axes. A positive `diagonal` is above the main one.
  auto triu(Integer diagonal = 0) const { return where(diagonal_numbers() >= diagonal.value, self(), T{}); }
  auto tril(Integer diagonal = 0) const { return where(diagonal_numbers() <= diagonal.value, self(), T{}); }

  /// A diagonal of a matrix, or the square matrix that has a list on that diagonal and zeros elsewhere.
  auto diag(Integer diagonal = 0) const {
    static_assert(Rank == 1 || Rank == 2, "pleat: diag needs a list or a matrix");
    if constexpr (Rank == 1) {
      const auto side = self().numel() + checked_product("diag", 1, std::abs(diagonal.value));
      const Shape<1> before{std::max<int64_t>(diagonal, 0)};
      const auto columns = padded("diag", self(), before, Shape{side}, PadMode::constant);
      return where(indices(side) - indices<1>(side) == diagonal.value, columns, T{});
    } else {
      return cast<T>(self().diagonal(diagonal));
    }
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  auto diagonal_numbers() const {
    static_assert(Rank >= 2, "pleat: triu and tril need at least 2 axes");
    return indices(self().size(-1)) - indices<1>(self().size(-2));
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION(triu)
PLEAT_FREE_FUNCTION(tril)
PLEAT_FREE_FUNCTION(diag)

}  // namespace pleat
