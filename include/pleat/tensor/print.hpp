// `std::cout << x`, laid out and abbreviated as PyTorch does.
#pragma once

#include <cstdint>
#include <ostream>
#include <pleat/engine/engine.hpp>
#include <pleat/tensor/tensor.hpp>
#include <type_traits>
#include <vector>

namespace pleat {

template <Expression E>
std::ostream& operator<<(std::ostream& stream, const E& x) {
  using T = typename E::value_type;
  using Wide = std::conditional_t<detail::Floating<T>, double, int64_t>;
  const auto shape = x.shape();
  const auto shown = detail::restride_node<2 * E::rank>("print", detail::Trees::of(x.detach()),
                                                        detail::Printing::shown_elements(shape));
  const auto stored = detail::allocate<T>("print", Shape{detail::product(shown.shape)}, cpu);
  detail::evaluate_into(shown, stored.data(), cpu);
  const std::vector<Wide> values(stored.data(), stored.data() + stored.numel());
  return stream << detail::Printing::text_of(shape, detail::dtype_of<T>, values);
}

}  // namespace pleat
