// Spares each method its other spellings: with a braced list, and as a free function.
#pragma once

#include <cstddef>
#include <pleat/core/shape.hpp>
#include <pleat/expr/expression.hpp>

// Inside a class: lets a method that takes a list of integers take it in braces.
#define PLEAT_BRACED_METHOD(name)                                         \
  template <size_t Size, std::derived_from<detail::Option>... Options>    \
  auto name(detail::Braced<Size> list, const Options&... options) const { \
    return name(detail::to_shape<Size>(list), options...);                \
  }

// `name(x, ...)` for `x.name(...)`.
#define PLEAT_FREE_FUNCTION(name) \
  auto name(const Expression auto& x, const auto&... arguments) { return x.name(arguments...); }

#define PLEAT_FREE_FUNCTION_OF_LIST(name)                                       \
  PLEAT_FREE_FUNCTION(name)                                                     \
  template <Expression E, size_t Size, class... Options>                        \
  auto name(const E& x, detail::Braced<Size> list, const Options&... options) { \
    return x.name(detail::to_shape<Size>(list), options...);                    \
  }

// `name(x, {...}, {...})` for a method that takes two lists of one length.
#define PLEAT_FREE_FUNCTION_OF_LISTS(name)                                         \
  PLEAT_FREE_FUNCTION(name)                                                        \
  template <Expression E, size_t Size>                                             \
  auto name(const E& x, detail::Braced<Size> first, detail::Braced<Size> second) { \
    return x.name(first, second);                                                  \
  }
