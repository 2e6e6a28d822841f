// Lays a tensor's elements out, and abbreviates them, as PyTorch does.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <pleat/engine/engine.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A tensor of more than 1000 elements shows only this many at each end of each axis.
inline constexpr int64_t edge_items = 3;

inline bool is_abbreviated(DimsRef shape, int axis) { return product(shape) > 1000 && shape[axis] > 2 * edge_items; }

class Printer {
 public:
  Printer(DimsRef shape, DType type, std::span<const double> shown) : shape_(shape), type_(type) {
    double least = inf;
    double most = 0;
    bool whole = true;
    for (const double value : shown) {
      if (!std::isfinite(value) || value == 0) continue;
      least = std::min(least, std::abs(value));
      most = std::max(most, std::abs(value));
      whole = whole && value == std::ceil(value);
    }
    const bool scientific = most > 0 && (most / least > 1000 || most > 1e8 || least < 1e-4);
    for (const double value : shown) {
      items_.push_back(std::isnan(value) ? "nan"
                       : scientific      ? text(std::scientific, std::setprecision(4), value)
                       : whole           ? text(std::fixed, std::showpoint, std::setprecision(0), value)
                                         : text(std::fixed, std::setprecision(4), value));
      if (std::isfinite(value) && value != 0) width_ = std::max(width_, std::ssize(items_.back()));
    }
  }

  Printer(DimsRef shape, DType type, std::span<const int64_t> shown) : shape_(shape), type_(type) {
    for (const int64_t value : shown) {
      items_.push_back(type != DType::boolean ? std::to_string(value) : value != 0 ? "True" : "False");
      width_ = std::max(width_, std::ssize(items_.back()));
    }
  }

  std::string layout() {
    if (items_.empty()) {
      text_ += "[]";
      std::string extents = text(Dims(shape_));
      if (length(shape_) > 1) add_suffix("size=(" + extents.substr(1, extents.size() - 2) + ")");
    } else if (shape_.empty()) {
      text_ += items_[0];
    } else {
      add_axis(0);
    }
    const bool evident =
        type_ == DType::float32 || (!items_.empty() && (type_ == DType::int64 || type_ == DType::boolean));
    if (!evident) add_suffix(text("dtype=torch.", name_of(type_)));
    return text_ + ")";
  }

 private:
  static constexpr int64_t line_width = 80;
  static constexpr int64_t margin = 7;  // under "tensor("

  void add_axis(int axis) {
    const bool cut = is_abbreviated(shape_, axis);
    const int64_t inner_axes = length(shape_) - 1 - axis;
    const int64_t per_line = inner_axes > 0 ? 1 : std::max<int64_t>((line_width - margin - axis) / (width_ + 2), 1);
    const std::string new_line =
        std::string(std::max<int64_t>(inner_axes, 1), '\n') + std::string(margin + axis + 1, ' ');
    text_ += '[';
    for (int64_t i = 0; i < (cut ? 2 * edge_items + 1 : shape_[axis]); ++i) {
      if (i > 0) text_ += "," + (i % per_line == 0 ? new_line : " ");
      if (cut && i == edge_items) {
        text_ += inner_axes > 0 ? "..." : " ...";
      } else if (inner_axes > 0) {
        add_axis(axis + 1);
      } else {
        text_ += text(std::setw(static_cast<int>(width_)), items_[next_++]);
      }
    }
    text_ += ']';
  }

  void add_suffix(const std::string& suffix) {
    const size_t used = text_.size() - text_.rfind('\n') + 1;
    text_ += (used + suffix.size() + 2 > line_width ? ",\n" + std::string(margin, ' ') : ", ") + suffix;
  }

  DimsRef shape_;
  DType type_;
  std::vector<std::string> items_;
  int64_t width_ = 1;
  size_t next_ = 0;
  std::string text_ = "tensor(";
};

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE Restriding Printing::shown_elements(DimsRef shape) {
  Restriding result{.walks = {}, .origin = Dims(length(shape), 0)};
  for (int axis = 0; axis < length(shape); ++axis) {
    const bool cut = is_abbreviated(shape, axis);
    result.walks.push_back(cut ? walk(2, axis, shape[axis] - edge_items) : walk(1));
    result.walks.push_back(walk(cut ? edge_items : shape[axis], axis));
  }
  return result;
}

PLEAT_ENGINE std::string Printing::text_of(DimsRef shape, DType type, std::span<const double> shown) {
  return Printer(shape, type, shown).layout();
}

PLEAT_ENGINE std::string Printing::text_of(DimsRef shape, DType type, std::span<const int64_t> shown) {
  return Printer(shape, type, shown).layout();
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
