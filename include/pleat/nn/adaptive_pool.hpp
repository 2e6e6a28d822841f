// Pools whose windows are sized so as to give the wanted extents. They work along one axis after another.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/nn/windows.hpp>
#include <pleat/ops/join.hpp>
#include <pleat/ops/subscripts.hpp>
#include <pleat/tensor/tensor.hpp>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// The means, or else the largest elements, of `count` stretches that cover `axis`. They overlap by an element where
/// they must.
template <bool Means, Expression E>
auto pooled_stretches(const char* operation, const E& x, int axis, int64_t count) {
  const int64_t extent = x.size(axis);
  if (extent == 0 || count < 0)
    fail(operation, ": axis ", axis, " of shape ", x.shape(), " cannot become ", count, " long");
  if (count == extent) return sealed(x);
  const auto pooled = [](const auto& windows) {
    if constexpr (Means) {
      return sealed(windows.mean(-1));
    } else {
      return sealed(windows.max(-1).values);
    }
  };
  if (count > 0 && extent % count == 0) return pooled(x.unfold(axis, extent / count, extent / count));
  checked_product(operation, count, extent);
  // A few stretches are read where they lie. More are gathered.
  if (count > 0 && count <= 8) {
    std::vector<decltype(sealed(x))> parts;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t start = i * extent / count;
      const int64_t length = ceil_div((i + 1) * extent, count) - start;
      parts.push_back(pooled(x.narrow(axis, start, length).unfold(axis, length, length)));
    }
    return sealed(cat(parts, axis));
  }
  const int64_t divisor = std::max<int64_t>(count, 1);
  const auto stretch = indices<1>(later<E>(count));
  const auto start = (stretch * extent).trunc_divide(divisor);
  const auto stop = ((stretch + 1) * extent + divisor - 1).trunc_divide(divisor);
  const auto taps = own_stage(start + indices(later<E>(extent / divisor + 2)));
  // A stretch that has fewer taps repeats its last element.
  const auto windows = x.movedim(axis, -1)(ellipsis, taps.minimum(stop - 1));
  if constexpr (Means) {
    return sealed((where(own_stage(taps < stop), windows, 0).sum(-1) / (stop - start).squeeze(1)).movedim(-1, axis));
  } else {
    return sealed(pooled(windows).movedim(-1, axis));
  }
}

template <int N, Expression E>
constexpr void check_adaptive_rank() {
  static_assert(E::rank == N + 1 || E::rank == N + 2,
                "pleat: an adaptive pool needs the axes [batch,] channels, and one for each extent");
}

/// In the element type that sums have, which is `float` for integers.
template <int N, Expression E>
auto adaptive_means(const char* operation, const E& x, const Shape<N>& extents) {
  check_adaptive_rank<N, E>();
  auto means = sealed(as<Compute<RealType<typename E::value_type>>>(x));
  for (int i = 0; i < N; ++i) means = pooled_stretches<true>(operation, means, E::rank - N + i, extents[i]);
  return means;
}

/// The last axis goes first, so that the gradient reaches the first of equals in row-major order.
template <int N, Expression E>
auto adaptive_maxima(const E& x, const Shape<N>& extents) {
  check_adaptive_rank<N, E>();
  auto maxima = sealed(x);
  for (int i = N - 1; i >= 0; --i)
    maxima = pooled_stretches<false>("adaptive_max_pool", maxima, E::rank - N + i, extents[i]);
  return maxima;
}

}  // namespace PLEAT_DETAIL

namespace nn {

// Each takes `[batch, channels, ...]`. The batch axis may be left out.
#define PLEAT_ADAPTIVE_POOLS(N)                                                \
  template <Expression E>                                                      \
  auto adaptive_avg_pool##N##d(const E& x, PerAxis<N> extents) {               \
    return detail::as<detail::RealType<typename E::value_type>>(               \
        detail::adaptive_means<N>("adaptive_avg_pool", x, extents));           \
  }                                                                            \
  auto adaptive_max_pool##N##d(const Expression auto& x, PerAxis<N> extents) { \
    return detail::adaptive_maxima<N>(x, extents);                             \
  }
PLEAT_ADAPTIVE_POOLS(1)
PLEAT_ADAPTIVE_POOLS(2)
PLEAT_ADAPTIVE_POOLS(3)
#undef PLEAT_ADAPTIVE_POOLS

}  // namespace nn
}  // namespace pleat
