// The parts of a matrix above, on and below a diagonal.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

template <class Self, class T, int Rank>
class TriangleMethods {
 public:
  /// Zeros below, or above, a diagonal of the last two axes. A positive `diagonal` is above the main one.
  auto triu(Integer diagonal = 0) const { return where(right_of(diagonal) >= 0, self(), T{}); }
  auto tril(Integer diagonal = 0) const { return where(right_of(diagonal) <= 0, self(), T{}); }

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

  /// Numbers whose signs say which elements are to the right of a diagonal. They have 32 bits, as those compare much
  /// faster. Rows and columns count from the diagonal's start, and no matrix has 2^30 of both, so clamps keep the sign.
  auto right_of(int64_t diagonal) const {
    static_assert(Rank >= 2, "pleat: triu and tril need at least 2 axes");
    const auto from = [](const auto& places, int64_t start) {
      return own_stage(cast<int32_t>((places - std::max<int64_t>(start, 0)).clamp(-1, 1 << 30)));
    };
    return from(indices(self().size(-1)), diagonal) -
           from(indices<1>(self().size(-2)), -std::max(diagonal, -max_elements));
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION(triu)
PLEAT_FREE_FUNCTION(tril)
PLEAT_FREE_FUNCTION(diag)

}  // namespace pleat
