// Random graphs of the primitives. Their arithmetic is on integers, which wrap, and on floats that hold small whole
// numbers, so that any order of evaluation gives the same bits. Some end in a standard deviation or a norm.
#pragma once

#include <deque>
#include <optional>
#include <pleat/cpu/target.hpp>
#include <vector>

#include "values.hpp"

namespace test {

class RandomGraph {
 public:
  /// A `deep` graph has up to 200 steps on few elements. With `movement_only`, the graph is a linear function of node
  /// 0, whose elements are `double`. With `resampling`, half of its steps are gathers of taps, and with
  /// `folded_products` most are transposed convolutions. One of `long_lines` ends in a step whose kernel needs more
  /// elements in a line than others have. One of `pixels` begins with long rows of a few channels. One of
  /// `stored_steps` materializes most of its steps, and has several outputs. One of `pairs` works on all
  /// pairs of a vector's elements, and ends in reductions of those. One of `butterflies` splits a long axis again
  /// and again. Half the steps of a `rolling` one work on windows of any geometry.
  enum Kind {
    anything,
    deep,
    movement_only,
    resampling,
    folded_products,
    long_lines,
    pixels,
    stored_steps,
    pairs,
    butterflies,
    rolling
  };

  explicit RandomGraph(uint64_t seed, Kind kind = anything);

  int input(detail::DType type, const detail::Dims& shape);
  void output(int id);
  /// Replaces each output by one or two slices of it, unless one is rounded.
  void slice_outputs();

  /// A target under which these small graphs take the paths of large ones.
  detail::CpuTarget tiny_target();

  /// How the outputs, once they have been computed, differ from the plain evaluator's. It also finds stray writes.
  std::string difference() const;

  detail::Graph graph;
  /// The memory of the inputs and outputs.
  std::deque<std::vector<std::byte>> memory;

 private:
  using Dims = detail::Dims;

  /// The output that is rounded: a standard deviation or a norm of the node `operand`.
  struct Spread {
    int operand;
    bool is_norm;
  };

  Dims shape_of(int id) const { return graph.nodes[id].shape; }
  Dims random_strides(const Dims& shape);
  std::byte* allocate(detail::DType type, const Dims& shape, const Dims& strides);

  std::string spread_difference(const std::vector<detail::Word>& elements) const;

  double largest_in(int id);
  int partner(int id);
  int grow(int id);
  int restride(int id);
  int unfold(int id);
  int stencil(int id);
  int filter(int id);
  int reshape(int id);
  int pad(int id);
  int map(int id);
  int reduce(int id);
  int fold(int id);
  int overlap_add(int id);
  int multiply(int id);
  int fold_product(int id);
  int join(int id);
  int work_on_pairs(int id);
  int butterfly(int id);
  int work_on_pixels(int id);
  int stack_slices(int id);
  int weigh(int id);
  int transposed_filter(int id);
  int along(int id);
  int summarise(int id);
  int roll(int id);
  int pick_few(int id);
  int resample(int id);
  int work_on_lines(int id);
  int spread(int id);
  int attend(int id);
  int bands(int id);
  int small_numbers(int id, const Dims& shape);
  int indices(const Dims& shape, int64_t extent);
  int widened(int indices, int64_t extent);

  Random random_;
  Kind kind_;
  std::vector<double> largest_;  // for the first nodes
  std::optional<Spread> spread_;
};

}  // namespace test
