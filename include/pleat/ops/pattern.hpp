// Reads the pattern of a `rearrange`, at compile time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <pleat/core/name.hpp>
#include <pleat/core/shape.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

/// One side of a pattern: its named parts in order, each with the axis that it belongs to.
struct PatternSide {
  struct Part {
    std::string_view name;
    int copy = 0;  // tells the axes of an ellipsis apart
    int axis = 0;
  };

  std::array<Part, max_axes> parts{};
  int size = 0;
  int rank = 0;
  bool well_formed = true;

  /// An ellipsis stands for `hidden` axes.
  constexpr PatternSide(std::string_view text, int hidden) {
    bool grouped = false;
    while (!text.empty() && well_formed) {
      const size_t length = text.starts_with("...") ? 3 : std::max<size_t>(name_length(text), 1);
      const std::string_view word = text.substr(0, length);
      text.remove_prefix(length);
      if (word == "(" || word == ")") {
        well_formed = grouped == (word == ")");
        rank += grouped ? 1 : 0;
        grouped = !grouped;
      } else if (word == "1") {
        rank += grouped ? 0 : 1;
      } else if (word != " ") {
        well_formed = word == "..." || (name_length(word) > 0 && word[0] > '9');
        for (int copy = 0; copy < (word == "..." ? hidden : 1) && size < max_axes; ++copy) {
          parts[size++] = {word, copy, grouped ? rank : rank++};
        }
      }
    }
    well_formed = well_formed && !grouped;
  }

  /// The first part of that name, or -1.
  constexpr int find(std::string_view name, int copy = 0) const {
    for (int i = 0; i < size; ++i) {
      if (parts[i].name == name && parts[i].copy == copy) return i;
    }
    return -1;
  }

  /// Whether each part appears once here, and also in `other`.
  constexpr bool matches(const PatternSide& other) const {
    for (int i = 0; i < size; ++i) {
      if (find(parts[i].name, parts[i].copy) != i || other.find(parts[i].name, parts[i].copy) < 0) return false;
    }
    return true;
  }

 private:
  static constexpr size_t name_length(std::string_view text) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return std::min(text.find_first_not_of(letters), text.size());
  }
};

struct Pattern {
  enum Fault { none, syntax, rank, names, unknown_size, missing_size, too_many_parts };

  PatternSide from;
  PatternSide to;
  Fault fault = none;

  /// `given` names the parts whose extents the caller gives.
  constexpr Pattern(std::string_view text, int operand_rank, std::initializer_list<std::string_view> given)
      : from(left_of(text), hidden_axes(text, operand_rank)), to(right_of(text), hidden_axes(text, operand_rank)) {
    std::array<int, max_axes> unknown_parts{};
    for (int i = 0; i < from.size; ++i) {
      if (std::find(given.begin(), given.end(), from.parts[i].name) == given.end())
        ++unknown_parts[from.parts[i].axis % max_axes];
    }
    const auto is_part = [&](std::string_view name) { return from.find(name) >= 0; };
    fault = position_of(text, "->") == std::string_view::npos || !from.well_formed || !to.well_formed ? syntax
            : from.rank != operand_rank                                                               ? rank
            : !from.matches(to) || !to.matches(from)                                                  ? names
            : !std::all_of(given.begin(), given.end(), is_part)                                       ? unknown_size
            : *std::max_element(unknown_parts.begin(), unknown_parts.end()) > 1                       ? missing_size
            : from.size > max_rank || to.rank > max_rank                                              ? too_many_parts
                                                                                                      : none;
  }

 private:
  static constexpr std::string_view left_of(std::string_view text) { return text.substr(0, position_of(text, "->")); }
  static constexpr std::string_view right_of(std::string_view text) {
    return text.substr(std::min(left_of(text).size() + 2, text.size()));
  }
  static constexpr int hidden_axes(std::string_view text, int operand_rank) {
    return position_of(left_of(text), "...") == std::string_view::npos
               ? 1
               : operand_rank - PatternSide(left_of(text), 0).rank;
  }
};

}  // namespace pleat::PLEAT_DETAIL
