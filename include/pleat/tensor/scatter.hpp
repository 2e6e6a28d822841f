// Writing into a tensor at indices. Where an index repeats, the elements are put or merged in their order.
#pragma once

#include <pleat/core/overlap.hpp>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/picking.hpp>
#include <pleat/ops/scatters.hpp>
#include <pleat/tensor/methods.hpp>
#include <pleat/tensor/writes.hpp>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

template <class T, int Rank>
Footprint footprint_of(const Tensor<T, Rank>& x) {
  const auto& leaf = Trees::of(x);
  return {leaf.data, sizeof(T), leaf.shape, leaf.strides};
}

/// What is to be written to `target`, in its element type, on its device, and in memory that the write cannot change.
template <class T, ExpressionOrScalar Source>
auto read_first(const char* operation, const Expression auto& target, const Source& source) {
  if constexpr (Scalar<Source>) {
    return filled(operation, fitted<T>(operation, source), Shape<0>{});
  } else {
    static_assert(!Varying<Source>,
                  "pleat: a write has no gradient; index_add, scatter and where give a new expression");
    const Device device = *common_placement(operation, {placement_of(target), placement_of(source)});
    if constexpr (std::is_same_v<Source, Tensor<T, Source::rank>>) {
      if (source.device() == device && !may_overlap(footprint_of(source), footprint_of(target))) return source;
    }
    auto copy = allocate<T>(operation, source.shape(), device);
    evaluate_into(Trees::of(as<T>(source)), copy.data(), device);
    return copy;
  }
}

/// `source` has been read first. So is the index, so that a bad one leaves `target` unchanged.
template <class Merge, class T, int Rank>
void scatter_into(const char* operation, const Tensor<T, Rank>& target, int axis, const Expression auto& index,
                  const Expression auto& source) {
  static_assert(!std::is_const_v<T>, "pleat: a tensor of const elements cannot be written to");
  check_writable(operation, target.shape(), target.strides());
  const auto result = scattered<Merge>(operation, target, axis, read_first<int64_t>(operation, target, index), source);
  const Lease<Graph> graph;
  graph->store(graph->lower(operation, Trees::of(result)), const_cast<std::remove_const_t<T>*>(target.data()),
               target.strides());
  Engine::run(*graph);
}

/// Puts a list of values where `picked` reads, as a scatter into all the memory that its view spans.
template <Expression List>
void write_at_offsets(const auto& picked, const List& values) {
  const auto& view = picked.view;
  const auto offsets = allocate<int64_t>("subscript", values.shape(), view.device());
  {
    const Lease<Graph> graph;
    graph->placement = view.device();
    const int index = graph->lower("subscript", Trees::of(picked.index));
    graph->store(Composing::offsets(*graph, index, picked.axis, picked.merged_shape, footprint_of(view)),
                 offsets.data(), offsets.strides());
    Engine::run(*graph);
  }
  const Range memory = reach("subscript", view.shape(), view.strides());
  const Leaf<typename List::value_type, 1> all{
      {Shape{memory.size()}, view.device()}, {1}, view.data() + memory.begin, Trees::of(view).storage};
  scatter_into<Put>("subscript", Trees::tensor(all), 0, offsets, values);
}

template <class Tree, class View, class Index>
void write_through(const Picked<Tree, View, Index>& picked, const ExpressionOrScalar auto& source) {
  const View& view = picked.view;
  auto shape = picked.merged_shape;
  shape[picked.axis] = picked.index.numel();
  const auto values = read_first<typename View::value_type>("subscript", view, source);
  static_assert(decltype(values)::rank <= Tree::rank,
                "pleat: the right side of a write has more axes than the destination");
  const auto spread =
      restrided<Tree::rank>("subscript", values, movement::expand("subscript", values.shape(), picked.shape));
  check_writable("subscript", view.shape(), view.strides());
  if (!reshaped_strides(view.shape(), view.strides(), picked.merged_shape))
    return write_at_offsets(picked, reshaped(spread, Shape{product(shape)}));
  const View merged = reshaped(view, picked.merged_shape);
  scatter_into<Put>("subscript", merged, picked.axis, picked.index, reshaped(spread, shape));
}

/// The methods of ops/scatters.hpp, in place.
template <class Self, class T, int Rank>
class ScatterMethods {
 public:
  const Self& scatter_(Integer dim, const Expression auto& index, const ExpressionOrScalar auto& source) const {
    return merge_at<"scatter_", Put>(dim, index, source);
  }

  const Self& scatter_add_(Integer dim, const Expression auto& index, const ExpressionOrScalar auto& source) const {
    return merge_at<"scatter_add_", op::Add>(dim, index, source);
  }

  template <Expression Index, Expression Source, Reducing How>
  const Self& scatter_reduce_(Integer dim, const Index& index, const Source& source, ReductionTag<How> /*reduce*/,
                              bool include_self = true) const {
    const char* operation = "scatter_reduce_";
    const int axis = wrap_axis(operation, dim, self().shape());
    const auto places = read_first<int64_t>(operation, self(), scatter_places<"scatter_reduce_">(self(), axis, index));
    const auto target = cropped(operation, self(), index.shape(), axis);
    const auto values = read_first<T>(operation, self(), scatter_updates(operation, source, index.shape()));
    const auto everywhere = [&](auto value) { return filled(operation, value, places.shape(), placement_of(target)); };
    const auto merge_values = [&] {
      const auto merging = merging_of<How, T>();
      if (!include_self) scatter_into<Put>(operation, target, axis, places, everywhere(merging.second));
      scatter_into<decltype(merging.first)>(operation, target, axis, places, values);
    };
    if constexpr (How == Reducing::mean) {
      // The counts may be as large as the target, and nothing may be written if memory runs out.
      const auto counts = read_first<int64_t>(
          operation, target, scattered_counts(operation, places, axis, target.size(axis), include_self));
      const bool few = places.size(axis) < target.size(axis) / 8;
      const auto means = few ? allocate<T>(operation, values.shape(), target.device()) : target;
      merge_values();
      if (few) {
        means.copy_(
            scattered_means(gathered(operation, target, axis, places), gathered(operation, counts, axis, places)));
        scatter_into<Put>(operation, target, axis, places, means);
      } else {
        means.copy_(scattered_means(target, counts));
      }
    } else {
      merge_values();
    }
    return self();
  }

  template <Expression Index, Expression Source>
  const Self& index_add_(Integer dim, const Index& index, const Source& source) const {
    const int axis = wrap_axis("index_add_", dim, self().shape());
    const auto places = slice_places<"index_add_">(self(), axis, index, source);
    scatter_into<op::Add>("index_add_", self(), axis, places, read_first<T>("index_add_", self(), source));
    return self();
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  template <Name Caller, class Merge, Expression Index, class Source>
  const Self& merge_at(int64_t dim, const Index& index, const Source& source) const {
    const char* operation = Caller.letters.data();
    const int axis = wrap_axis(operation, dim, self().shape());
    const auto places = scatter_places<Caller>(self(), axis, index);
    const auto values = [&] {
      if constexpr (Scalar<Source>) {
        return read_first<T>(operation, self(), source).expand(index.shape());
      } else {
        return read_first<T>(operation, self(), scatter_updates(operation, source, index.shape()));
      }
    }();
    scatter_into<Merge>(operation, cropped(operation, self(), index.shape(), axis), axis, places, values);
    return self();
  }
};

}  // namespace pleat::PLEAT_DETAIL
