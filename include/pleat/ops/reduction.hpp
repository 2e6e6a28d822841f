// `Reduction`: PyTorch's `reduction=` of a loss, and `reduce=` of a scatter.
#pragma once

#include <cstdint>
#include <pleat/core/linkage.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

enum class Reducing : uint8_t { none, sum, mean, batchmean, prod, amax, amin };

template <Reducing How>
struct ReductionTag {};

}  // namespace PLEAT_DETAIL

/// Each has a type of its own, because `none` decides the rank of a loss.
struct Reduction {
  static constexpr detail::ReductionTag<detail::Reducing::none> none{};
  static constexpr detail::ReductionTag<detail::Reducing::sum> sum{};
  static constexpr detail::ReductionTag<detail::Reducing::mean> mean{};
  static constexpr detail::ReductionTag<detail::Reducing::batchmean> batchmean{};
  static constexpr detail::ReductionTag<detail::Reducing::prod> prod{};
  static constexpr detail::ReductionTag<detail::Reducing::amax> amax{};
  static constexpr detail::ReductionTag<detail::Reducing::amin> amin{};
};

}  // namespace pleat
