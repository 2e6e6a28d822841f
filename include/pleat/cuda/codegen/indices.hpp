// Arithmetic on indices. It knows their ranges, and so drops the divisions and tests that cannot matter.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <pleat/core/border.hpp>
#include <pleat/cuda/codegen/code.hpp>
#include <tuple>

namespace pleat::PLEAT_DETAIL::gpu {

class Indices : public Code {
 public:
  using Code::Code;

  struct Division {
    Index quotient;
    Index remainder;
  };

  Range range(Index index) const {
    const Range base = index.base == none ? Range{0, 1} : (*this)[index.base].range;
    return {base.begin + index.offset, base.end + index.offset};
  }

  /// The largest number that `index`'s base is always a multiple of, or 0 if it has none.
  int64_t stride(Index index) const { return common_factor(terms_of(index.base), 0); }

  Id scope(const Point& point) const {
    Id innermost = none;
    for (const Index index : point)
      innermost = std::max(innermost, index.base == none ? none : (*this)[index.base].scope);
    return innermost;
  }

  uint64_t sources(const Point& point) const {
    uint64_t all = 0;
    for (const Index index : point) all |= index.base == none ? 0 : (*this)[index.base].sources;
    return all;
  }

  /// An index below `extent` that is defined outside this code.
  Index variable(const std::string& text, int64_t extent, uint64_t sources = 0) {
    return {add({Kind::name, Type::index, text, {}, {}, extent}, {0, extent}, sources)};
  }

  /// `a + b * factor`.
  Index sum(Index a, Index b, int64_t factor = 1) {
    const int64_t offset = a.offset + b.offset * factor;
    if (b.base == none || factor == 0) return {a.base, offset};
    if (a.base == none && factor == 1) return {b.base, offset};
    const auto [entry, added] = sums_.try_emplace({a.base, b.base, factor});
    if (added) {
      Terms terms = terms_of(a.base);
      add_terms(terms, b.base, factor);
      entry->second = index_of(terms);
    }
    return entry->second + offset;
  }

  Index dot(Index origin, const Point& point, DimsRef factors) {
    for (int axis = 0; axis < length(factors); ++axis) origin = sum(origin, point[axis], factors[axis]);
    return origin;
  }

  /// Rounds down.
  Division divide(Index index, int64_t divisor) {
    Terms whole;
    Terms others;
    for (const auto& [id, factor] : terms_of(index.base)) {
      (factor % divisor == 0 ? whole[id] : others[id]) = factor % divisor == 0 ? factor / divisor : factor;
    }
    Index part = index_of(others) + floor_mod(index.offset, divisor);
    const int64_t below = floor_div(range(part).begin, divisor);
    part = part + -below * divisor;
    const Index known = index_of(whole) + (floor_div(index.offset, divisor) + below);
    if (range(part).end <= divisor) return {known, part};

    // Neighbours in a tile then differ only in their offsets: (4 t + 1) % 56 is 4 (t % 14) + 1.
    if (const int64_t common = common_factor(others, divisor); common > 1) {
      for (auto& [id, factor] : others) factor /= common;
      const Division coarse = divide(index_of(others) + floor_div(part.offset, common), divisor / common);
      return {sum(known, coarse.quotient), sum({none, floor_mod(part.offset, common)}, coarse.remainder, common)};
    }
    const Range quotients{0, (range(part).end - 1) / divisor + 1};
    return {sum(known, {add(quotient_of(part, divisor), quotients)}),
            {add({Kind::remainder, Type::index, "rest(@, $)", {}, part, divisor}, {0, divisor})}};
  }

  /// The coordinates of place `index` in row-major order. The first takes up any excess.
  Point unravel(Index index, DimsRef extents) {
    Point point(extents.size());
    for (int axis = length(extents) - 1; axis > 0; --axis) {
      const Division division = divide(index, extents[axis]);
      point[axis] = division.remainder;
      index = division.quotient;
    }
    if (!point.empty()) point[0] = index;
    return point;
  }

  /// The condition that `index` is from 0 up to `extent`.
  Id within(Index index, int64_t extent) {
    const auto [begin, end] = range(index);
    if (begin >= 0 && end <= extent) return always;
    if (end <= 0 || begin >= extent || extent == 0) return nowhere;
    // Neighbours that cross the ends together share one test.
    index.offset -= floor_mod(index.offset, std::gcd(stride(index), extent));
    return add({Kind::formula, Type::truth, "within(@, $)", {}, index, extent});
  }

  Id inside(const Point& point, DimsRef extents) {
    Id all = always;
    for (size_t axis = 0; axis < point.size(); ++axis) all = both(all, within(point[axis], extents[axis]));
    return all;
  }

  /// Where a border of `mode` takes its element from. Far outside any border, the result may be out of range too.
  Index border(PadMode mode, Index index, int64_t extent) {
    if (mode == PadMode::constant || within(index, extent) == always) return index;
    if (mode == PadMode::circular) return divide(index, extent).remainder;
    const auto [begin, end] = range(index);
    const Range result =
        mode == PadMode::replicate
            ? Range{0, extent}
            : Range{std::min<int64_t>(0, 2 * extent - 2 - std::max(-begin, end - 1)), std::max(extent, -begin)};
    const char* form = mode == PadMode::replicate ? "replicate(@, $)"
                       : mode == PadMode::reflect ? "reflect(@, $)"
                                                  : "symmetric(@, $)";
    return {add({Kind::border, Type::index, form, {}, index, extent}, result)};
  }

  /// `index` inside a branch that is taken if it is `within` the extent. What depends on it stays in the branch.
  Index assuming_within(Id branch, Index index, int64_t extent) {
    const int64_t step = std::gcd(stride(index), extent);
    const Division division = divide(index, step);
    const Id coarse = add({Kind::border, Type::index, "@", {branch}, division.quotient}, {0, extent / step});
    return sum(division.remainder, {coarse}, step);
  }

  /// An element of a tensor as an index, forced below `extent`.
  Index from_value(Id value, int64_t extent) {
    return {add({Kind::formula, Type::index, "replicate(Index(#), $)", {value}, {}, extent}, {0, extent})};
  }

  Id as_value(Index index) { return add({Kind::formula, Type::int64, "@", {}, index}); }

 private:
  using Terms = std::map<Id, int64_t>;

  static Definition quotient_of(Index index, int64_t divisor) {
    return {Kind::quotient, Type::index, "over(@, $)", {}, index, divisor};
  }

  static int64_t common_factor(const Terms& terms, int64_t start) {
    for (const auto& [id, factor] : terms) start = std::gcd(start, factor);
    return start;
  }

  void add_terms(Terms& terms, Id base, int64_t factor) const {
    if (base == none) return;
    const Value& value = (*this)[base];
    if (value.kind != Kind::sum) {
      if ((terms[base] += factor) == 0) terms.erase(base);
      return;
    }
    for (size_t i = 0; i < value.operands.size(); ++i) add_terms(terms, value.operands[i], factor * value.factors[i]);
  }

  Terms terms_of(Id base) const {
    Terms terms;
    add_terms(terms, base, 1);
    return terms;
  }

  Index index_of(Terms terms) {
    // A quotient and its remainder come together again where axes are adjacent in memory.
    for (const auto& [id, factor] : terms) {
      const Value& value = (*this)[id];
      if (value.kind != Kind::remainder) continue;
      const auto quotient = terms.find(find(quotient_of(value.at, value.number)));
      if (quotient == terms.end() || quotient->second != factor * value.number) continue;
      const Index whole = value.at;
      const int64_t scale = factor;
      terms.erase(quotient);
      terms.erase(Id{id});
      add_terms(terms, whole.base, scale);
      return index_of(terms) + whole.offset * scale;
    }
    if (terms.empty()) return {};
    if (terms.size() == 1 && terms.begin()->second == 1) return {terms.begin()->first};

    Definition definition{Kind::sum, Type::index};
    Range total{0, 1};
    for (const auto& [id, factor] : terms) {
      definition.operands.push_back(id);
      definition.factors.push_back(factor);
      const auto [begin, end] = (*this)[id].range;
      total.begin += factor * (factor > 0 ? begin : end - 1);
      total.end += factor * (factor > 0 ? end - 1 : begin);
    }
    return {add(definition, total)};
  }

  std::map<std::tuple<Id, Id, int64_t>, Index> sums_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
