// Sorting and selecting by rank. Equal elements keep their order, and NaN is the largest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/ops/indexing.hpp>
#include <span>
#include <utility>

namespace pleat {

struct SortOptions {
  bool descending = false;
  bool stable = true;  // it always is
};

struct TopkOptions {
  bool largest = true;
  bool sorted = true;  // they always are
};

/// What `unique` gives: the distinct values in order, where each element is among them, and how often each occurs.
template <class Values, class Inverse, class Counts>
struct UniqueResult {
  Values values;
  Inverse inverse;
  Counts counts;
};

namespace PLEAT_DETAIL {

/// The order that sorts the rows of a stored matrix, as a dictionary sorts words. Short rows are sorted by each
/// column, from the last. Long ones are compared, which mostly ends within a few elements.
template <Expression E>
auto order_of_rows(const E& rows) {
  constexpr int64_t longest_by_columns = 16;
  const auto count = later<E>(rows.size(0));
  const int64_t length = rows.size(1);
  if (length <= longest_by_columns) {
    auto order = indices(count).to(rows.device());
    for (int64_t column = length - 1; column >= 0; --column) {
      const auto keys = gathered("unique", rows.select(1, column), 0, order);
      order = gathered("unique", order, 0, ranked(keys, 0, false, {0, count}));
    }
    return order;
  }
  const auto here = rows.to(cpu).contiguous();
  const auto order = indices(count).to(cpu);
  const auto row = [&](int64_t index) { return std::span(here.data() + index * length, length); };
  std::stable_sort(order.data(), order.data() + count, [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(row(a), row(b),
                                                [](auto x, auto y) { return sort_key(x) < sort_key(y); });
  });
  return order.to(rows.device());
}

/// Groups the equal rows of a matrix, given the order that sorts them.
auto unique_rows(const Expression auto& rows, const Expression auto& order) {
  const auto length = rows.size(0);
  const auto sorted = gathered("unique", rows, 0, order.unsqueeze(1));
  const auto starts = (as<bool>((sorted != sorted.roll(1, 0)).any(1)) | (indices(length) == 0)).eval();
  const auto firsts = positions_where(starts);
  const auto count = firsts.numel();
  const auto groups = scanned<op::Add>(cast<int64_t>(starts), 0) - 1;
  const auto inverse = scattered<Put>("unique", filled("unique", int64_t{0}, Shape{length}), 0, order, groups).eval();
  const auto ends = padded("unique", firsts, Shape{-1}, Shape{count}, PadMode::constant, length);
  return std::tuple{gathered("unique", order, 0, firsts).eval(), inverse, (ends - firsts).eval()};
}

template <class Self, class T, int Rank>
class OrderMethods {
 public:
  /// The sorted values, and where each came from. They are tensors, unless that could cut a gradient.
  auto sort(Integer dim = -1, SortOptions options = {}) const {
    return with_values(axis_for("sort", dim), options.descending, self().size(dim));
  }

  auto argsort(Integer dim = -1, SortOptions options = {}) const {
    return ranked(self(), axis_for("argsort", dim), options.descending, {0, self().size(dim)}).eval();
  }

  /// The `k` largest values along `dim`, in order, and their indices, as `sort` gives them.
  auto topk(Integer k, Integer dim = -1, TopkOptions options = {}) const {
    const int axis = axis_for("topk", dim);
    if (k.value < 0 || k.value > self().size(axis)) {
      fail("topk: ", k.value, " elements do not fit axis ", axis, " of shape ", self().shape());
    }
    return with_values(axis, options.largest, k);
  }

  /// The `k`th smallest value along `dim`, counted from 1, and its index, lazily.
  auto kthvalue(Integer k, Integer dim = -1, std::same_as<KeepDim> auto... keep) const {
    const int axis = axis_for("kthvalue", dim);
    if (k.value < 1 || k.value > self().size(axis))
      fail("kthvalue: axis ", axis, " of shape ", self().shape(), " has no element number ", k.value,
           ", counted from 1");
    const auto shape = axes_of("kthvalue", self().shape(), dim, keep...).result;
    const auto ranks = ranked(self(), axis, false, {k.value - 1, k.value});
    auto values = reshaped(gathered("kthvalue", self(), axis, ranks), shape);
    auto indices = reshaped(ranks, shape);
    return ValuesAndIndices<decltype(values), decltype(indices)>{values, indices};
  }

  /// The distinct elements. As in PyTorch, each NaN is distinct.
  auto unique() const {
    const auto all = self().flatten().eval();
    if constexpr (Integral<T>) {
      if (const std::optional<Range> span = narrow_span(all)) return counted(cast<int64_t>(all) - span->begin, *span);
    }
    const auto [firsts, inverse, counts] = unique_rows(all.unsqueeze(1), all.argsort());
    return result(gathered("unique", all, 0, firsts).eval(), inverse.view(self().shape()), counts);
  }

  /// The distinct slices along `dim`.
  auto unique(Integer dim) const {
    const int axis = axis_for("unique", dim);
    const auto length = self().size(axis);
    const auto rows = self().movedim(axis, 0).reshape(length, self().numel() / std::max<int64_t>(length, 1)).eval();
    const auto [firsts, inverse, counts] = unique_rows(rows, order_of_rows(rows));
    return result(gathered("unique", self(), axis, along_axis<Rank>(firsts, axis)).eval(), inverse, counts);
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  /// The range of some integers, if it is much smaller than their count, as that of labels or of pixels is.
  static std::optional<Range> narrow_span(const auto& list) {
    if (list.numel() < 64) return std::nullopt;
    const auto [low, high] = eval(cast<int64_t>(list.min()), cast<int64_t>(list.max()));
    const int64_t least = low.item();
    const int64_t most = high.item();
    const bool is_narrow = std::cmp_less(static_cast<uint64_t>(most) - static_cast<uint64_t>(least), list.numel() / 4);
    return is_narrow && most < highest<int64_t>() ? std::optional(Range{least, most + 1}) : std::nullopt;
  }

  /// The distinct elements, from a histogram of where they lie in their `span`.
  auto counted(const auto& bins, Range span) const {
    const auto counts = histogram("unique", bins, span.size()).eval();
    const auto present = positions_where(counts > 0);
    const auto groups = (scanned<op::Add>(cast<int64_t>(counts > 0), 0) - 1).eval();
    return result(cast<T>(present + span.begin).eval(), gathered("unique", groups, 0, bins).eval().view(self().shape()),
                  gathered("unique", counts, 0, present).eval());
  }

  int axis_for(const char* operation, int64_t dim) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to sort along");
    return wrap_axis(operation, dim, self().shape());
  }

  auto with_values(int axis, bool descending, int64_t count) const {
    const auto all = concluded(self());
    auto indices = [&] {
      // To evaluate them in each round of a loop over a `Lazy` would repeat all the rounds before.
      const auto ranks = ranked(all, axis, descending, {0, count});
      if constexpr (TreeOf<Self>::varies == Varies::maybe) {
        return ranks;
      } else {
        return ranks.eval();
      }
    }();
    auto values = concluded(gathered("sort", all, axis, indices));
    return ValuesAndIndices<decltype(values), decltype(indices)>{values, indices};
  }

  template <class... Parts>
  static UniqueResult<Parts...> result(const Parts&... parts) {
    return {parts...};
  }
};

}  // namespace PLEAT_DETAIL

auto sort(const Expression auto& x, detail::Integer dim = -1, SortOptions options = {}) { return x.sort(dim, options); }
auto argsort(const Expression auto& x, detail::Integer dim = -1, SortOptions options = {}) {
  return x.argsort(dim, options);
}
auto topk(const Expression auto& x, detail::Integer k, detail::Integer dim = -1, TopkOptions options = {}) {
  return x.topk(k, dim, options);
}
PLEAT_FREE_FUNCTION(kthvalue)
PLEAT_FREE_FUNCTION(unique)

}  // namespace pleat
