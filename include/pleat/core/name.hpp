// Text as a template argument.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace pleat::detail {

template <size_t Size>
struct Name {
  constexpr Name(const char (&literal)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(literal, Size, letters.begin());
  }
  constexpr std::string_view view() const { return {letters.data(), Size - 1}; }

  std::array<char, Size> letters{};
};

}  // namespace pleat::detail
