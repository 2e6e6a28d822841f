// The interface between the templates, which only build graphs, and the plain code that plans and runs them.
// All that is declared here can be compiled once for a program. See core/linkage.hpp.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <pleat/core/linkage.hpp>
#include <pleat/core/overlap.hpp>
#include <pleat/core/spare_blocks.hpp>
#include <pleat/ir/graph.hpp>
#include <pleat/ir/plan.hpp>
#include <pleat/ir/window_view.hpp>
#include <span>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL {

struct CpuPlan;
struct CpuTarget;

struct Engine {
  /// Computes the graph's outputs, which nothing else refers to yet.
  PLEAT_ENGINE static void run(Graph& graph);
  /// Computes the graph's one output as if all inputs were read first. On an error, the output is unchanged.
  PLEAT_ENGINE static void overwrite(Graph& graph);
  PLEAT_ENGINE static Plan explain(const Graph& graph);
  /// What `run` and `explain` do first. Nothing may be added to the graph afterwards.
  PLEAT_ENGINE static void sink_slices(Graph& graph);
  /// Frees the plans of the threads that have ended.
  PLEAT_ENGINE static void forget_left_plans();
  /// An elementwise expression of up to this many elements may do without a plan.
  PLEAT_ENGINE static int64_t most_direct_elements();
  /// The plan for a CPU that need not be this one, and a run of such a plan. Tests use these.
  PLEAT_ENGINE static std::shared_ptr<const CpuPlan> plan(const Graph& graph, const CpuTarget& target);
  PLEAT_ENGINE static void run(Graph& graph, const CpuPlan& plan);
  /// Whether a node is a dense tensor on the CPU, of at most so many `float`s or `double`s, which are all finite.
  PLEAT_ENGINE static bool has_finite_elements(const Graph& graph, int64_t id, int64_t most);
  /// The plain sum of `float` or of `double`.
  PLEAT_ENGINE static const Kernel& sum_kernel(DType type);
};

/// Compositions of a graph's primitives that need no types.
struct Composing {
  /// An array of `shape` with the sum of the pieces, and zeros where none lies. It reorders them.
  PLEAT_ENGINE static int overlay(Graph& graph, std::span<Piece> pieces, DimsRef shape);
  /// The same for pieces that differ only along `axis`. If one has all of it and the others lie near its ends, as in
  /// the gradient of a mirrored border, only the ends are added.
  PLEAT_ENGINE static int overlay_along(Graph& graph, std::span<Piece> pieces, DimsRef shape, int axis);

  /// Whether a term of a sum is made from so little that it should wait for others of its kind.
  PLEAT_ENGINE static bool may_join(const Graph& graph, int term);
  /// Terms that have the same sum as some such terms, and are fewer if any are of one kind.
  PLEAT_ENGINE static std::vector<int> join_terms(Graph& graph, std::vector<int> terms);

  /// The adjoint of a gather from the shape `source`. Where that was broadcast, the result may still have to be summed.
  PLEAT_ENGINE static int added_at(Graph& graph, int updates, int index, int axis, DimsRef source);
  /// Whether a view is a diagonal, or has only a few of the elements in the box that it spans.
  PLEAT_ENGINE static bool is_sparse(const Restriding& view);
  /// Whether such views of one node are so many that their adjoints should be one scatter.
  PLEAT_ENGINE static bool are_better_scattered(const Graph& graph, std::span<const int> views);
  /// The adjoint of a view of the shape `source`, as a scatter.
  PLEAT_ENGINE static int added_through(Graph& graph, int updates, const Restriding& view, DimsRef source);

  /// Finding the place in memory of a picked element takes about as long as copying this many.
  static constexpr int64_t copies_per_pick = 16;
  /// A list of where the elements lie that `index` picks along `axis` of `view`, if that is reshaped to `merged`. It
  /// counts elements from the lowest address.
  PLEAT_ENGINE static int offsets(Graph& graph, int index, int axis, DimsRef merged, const Footprint& view);
  /// A gather of `shape`, or one that has the same elements as a list, if that spares a copy of a large source.
  PLEAT_ENGINE static int gather(Graph& graph, const Kernel* kernel, Terms terms, int axis, DimsRef shape);

  struct Aggregation {
    const Kernel* kernel;
    Word reducer;
    int64_t parts;  // how many of a state's first values are wanted by anyone
    int64_t part;
  };
  /// One part of a reducer's states, for operands of one shape that are reduced to `kept`. Each has an element.
  PLEAT_ENGINE static int aggregate(Graph& graph, const Aggregation& how, const Dims& operands, DimsRef kept);

  /// The windows of the reduction of `id` to `kept`, also behind maps. Their source has only the elements that they
  /// read.
  PLEAT_ENGINE static std::optional<Windows> windows(Graph& graph, int id, const Dims& kept);
  /// The cut that saves the most work, if any does. It may have to keep the taps `in_order`, which is row-major.
  PLEAT_ENGINE static std::optional<WindowCut> cut(const Graph& graph, const Windows& windows, bool in_order);
};

/// The process's generator. Each tensor of random numbers takes from it where in which stream its own begin.
struct Draws {
  struct Stream {
    int64_t key;  // of 32 bits
    int64_t start;
  };

  PLEAT_ENGINE static void seed(uint64_t seed);
  PLEAT_ENGINE static Stream next();
};

struct Printing {
  /// Picks the elements that are shown, so that no others are computed. Each axis becomes its ends and their items.
  PLEAT_ENGINE static Restriding shown_elements(DimsRef shape);
  PLEAT_ENGINE static std::string text_of(DimsRef shape, DType type, std::span<const double> shown);
  PLEAT_ENGINE static std::string text_of(DimsRef shape, DType type, std::span<const int64_t> shown);
};

}  // namespace pleat::PLEAT_DETAIL

namespace pleat {

/// Gives back the CPU memory that is kept for reuse: that of freed tensors, and the plans of threads that have ended.
/// What other threads are allocating or freeing at that moment may stay.
inline void empty_cache() {
  detail::Engine::forget_left_plans();
  common_detail::spare_blocks.clear();
}

}  // namespace pleat

#ifndef PLEAT_PRECOMPILED
#include <pleat/engine/definitions.hpp>
#endif
