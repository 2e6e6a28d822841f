// Reads the equation of an `einsum`, at compile time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <pleat/core/name.hpp>
#include <pleat/core/shape.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

/// Numbers the labels: the result's come first, in order. Each axis of an ellipsis has a label of its own.
template <size_t Operands>
class Equation {
 public:
  enum Fault { none, character, operand_count, operand_rank, result_label, too_many_labels };

  Fault fault = none;
  int labels = 0;
  int result_rank = 0;
  /// For each operand, the number of each axis's label.
  std::array<std::array<int, max_rank>, Operands> axes{};

  constexpr Equation(std::string_view equation, const std::array<int, Operands>& ranks) {
    const size_t arrow = position_of(equation, "->");
    std::string_view inputs = equation.substr(0, arrow);
    if (std::count(inputs.begin(), inputs.end(), ',') + 1 != Operands) fault = operand_count;
    std::array<Term, Operands> terms{};
    for (size_t i = 0; i < Operands && fault == none; ++i) {
      const size_t comma = std::min(position_of(inputs, ","), inputs.size());
      terms[i] = read(inputs.substr(0, comma), ranks[i]);
      if (fault == none && terms[i].size != ranks[i]) fault = operand_rank;
      for (int axis = 0; axis < terms[i].size; ++axis) ++uses_[terms[i].labels[axis]];
      inputs.remove_prefix(std::min(comma + 1, inputs.size()));
    }
    if (fault != none) return;

    const Term result = arrow == std::string_view::npos ? implied_result() : read(equation.substr(arrow + 2), -1);
    for (int axis = 0; axis < result.size; ++axis) {
      if (uses_[result.labels[axis]] == 0 || number(result.labels[axis]) != axis) fault = result_label;
    }
    for (size_t i = 0; i < Operands; ++i) {
      for (int axis = 0; axis < ranks[i]; ++axis) axes[i][axis] = number(terms[i].labels[axis]);
    }
    if (fault == none && labels > max_rank) fault = too_many_labels;
    result_rank = result.size;
  }

 private:
  // A label is a letter's code, or for an axis of an ellipsis, how many of its axes follow that one.
  static constexpr int codes = 128;

  struct Term {
    std::array<int, codes> labels{};
    int size = 0;
  };

  static constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

  /// `rank` is -1 for the result.
  constexpr Term read(std::string_view text, int rank) {
    const auto letters = static_cast<int>(std::count_if(text.begin(), text.end(), is_letter));
    const size_t dots = position_of(text, "...");
    Term term;
    for (size_t at = 0; at < text.size() && term.size < codes - max_rank; ++at) {
      if (at == dots) {
        const int width = rank < 0 ? widest_ellipsis_ : rank - letters;
        widest_ellipsis_ = std::max(widest_ellipsis_, width);
        for (int after = width - 1; after >= 0; --after) term.labels[term.size++] = after;
        at += 2;
      } else if (is_letter(text[at])) {
        term.labels[term.size++] = static_cast<unsigned char>(text[at]);
      } else if (text[at] != ' ') {
        fault = character;
      }
    }
    return term;
  }

  /// The ellipsis, and then the letters that appear once, in alphabetical order.
  constexpr Term implied_result() {
    Term term = read("...", -1);
    for (int letter = 'A'; letter <= 'z'; ++letter) {
      if (uses_[letter] == 1) term.labels[term.size++] = letter;
    }
    return term;
  }

  constexpr int number(int label) {
    if (numbers_[label] == 0) numbers_[label] = ++labels;
    return numbers_[label] - 1;
  }

  std::array<int, codes> uses_{};
  std::array<int, codes> numbers_{};  // one more than the number, or 0
  int widest_ellipsis_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
