// The elements of a tensor as a range of the standard library, in row-major order whatever the strides.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <pleat/core/shape.hpp>
#include <pleat/expr/nodes.hpp>
#include <ranges>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// It goes along a row by one stride, and divides its position into indices only to find the next row, or to jump.
template <class T, int Rank>
class ElementIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using pointer = T*;

  ElementIterator() = default;
  ElementIterator(const Leaf<T, Rank>& leaf, int64_t position) : data_(leaf.data) {
    // The last axes are one row as far as each continues the next, so a contiguous tensor is a single row.
    for (rows_rank_ = Rank; rows_rank_ > 0; --rows_rank_) {
      const int axis = rows_rank_ - 1;
      if (row_length_ == 1) step_ = leaf.strides[axis];
      if (leaf.shape[axis] > 1 && leaf.strides[axis] != step_ * row_length_) break;
      row_length_ *= std::max<int64_t>(leaf.shape[axis], 1);
    }
    for (int axis = 0; axis < rows_rank_; ++axis) shape_[axis] = std::max<int64_t>(leaf.shape[axis], 1);
    strides_ = leaf.strides;
    seek(position);
  }

  T& operator*() const { return data_[offset_]; }
  T& operator[](difference_type distance) const { return *(*this + distance); }

  ElementIterator& operator+=(difference_type distance) {
    position_ += distance;
    offset_ += distance * step_;
    if (position_ >= row_end_ || (distance < 0 && position_ < row_end_ - row_length_)) seek(position_);
    return *this;
  }
  ElementIterator& operator-=(difference_type distance) { return *this += -distance; }
  ElementIterator& operator++() { return *this += 1; }
  ElementIterator& operator--() { return *this -= 1; }
  ElementIterator operator++(int) { return std::exchange(*this, *this + 1); }
  ElementIterator operator--(int) { return std::exchange(*this, *this - 1); }

  friend ElementIterator operator+(ElementIterator it, difference_type distance) { return it += distance; }
  friend ElementIterator operator+(difference_type distance, ElementIterator it) { return it += distance; }
  friend ElementIterator operator-(ElementIterator it, difference_type distance) { return it -= distance; }
  difference_type operator-(const ElementIterator& other) const { return position_ - other.position_; }

  bool operator==(const ElementIterator& other) const { return position_ == other.position_; }
  std::strong_ordering operator<=>(const ElementIterator& other) const { return position_ <=> other.position_; }

 private:
  void seek(int64_t position) {
    int64_t row = position / row_length_;
    position_ = position;
    row_end_ = (row + 1) * row_length_;
    offset_ = position % row_length_ * step_;
    for (int axis = Rank - 1; axis >= 0; --axis) {
      if (axis >= rows_rank_) continue;
      offset_ += row % shape_[axis] * strides_[axis];
      row /= shape_[axis];
    }
  }

  T* data_ = nullptr;
  Shape<Rank> shape_;
  Shape<Rank> strides_;
  int rows_rank_ = 0;  // the axes before those of a row
  int64_t row_length_ = 1;
  int64_t step_ = 0;

  int64_t position_ = 0;
  int64_t row_end_ = 0;  // the position after the last of this row
  int64_t offset_ = 0;
};

}  // namespace PLEAT_DETAIL

/// What `Tensor::elements` gives: a random-access view that keeps the memory alive.
template <class T, int Rank>
class Elements : public std::ranges::view_base {
 public:
  explicit Elements(detail::Leaf<T, Rank> leaf) : leaf_(std::move(leaf)) {}

  detail::ElementIterator<T, Rank> begin() const { return {leaf_, 0}; }
  detail::ElementIterator<T, Rank> end() const { return {leaf_, detail::product(leaf_.shape)}; }
  size_t size() const { return detail::product(leaf_.shape); }
  bool empty() const { return size() == 0; }

 private:
  detail::Leaf<T, Rank> leaf_;
};

}  // namespace pleat
