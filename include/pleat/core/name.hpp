// Text as a template argument.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

template <size_t Size>
struct Name {
  constexpr Name(const char (&literal)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(literal, Size, letters.begin());
  }
  constexpr std::string_view view() const { return {letters.data(), Size - 1}; }

  std::array<char, Size> letters{};
};

/// `text.find(part)`, which g++ cannot evaluate on a template argument under UBSan.
constexpr size_t position_of(std::string_view text, std::string_view part) {
  const auto* found = std::search(text.begin(), text.end(), part.begin(), part.end());
  return found == text.end() ? std::string_view::npos : found - text.begin();
}

}  // namespace pleat::PLEAT_DETAIL
