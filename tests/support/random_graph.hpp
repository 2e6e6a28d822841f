// Random graphs of the primitives. Their arithmetic is on integers, which wrap, so that any order of evaluation gives
// the same bits.
#pragma once

#include <deque>
#include <pleat/plan/tuning.hpp>
#include <vector>

#include "values.hpp"

namespace test {

class RandomGraph {
 public:
  /// With `movement_only`, the graph is a linear function of node 0, whose elements are `double`.
  enum Kind { anything, movement_only };

  explicit RandomGraph(uint64_t seed, Kind kind = anything);

  int input(detail::DType type, const detail::Dims& shape);
  void output(int id);

  /// Thresholds under which these small graphs take the paths of large ones.
  detail::Tuning tiny_tuning();

  /// How the outputs, once they have been computed, differ from the plain evaluator's. It also finds stray writes.
  std::string difference() const;

  detail::Graph graph;
  /// The memory of the inputs and outputs.
  std::deque<std::vector<std::byte>> memory;

 private:
  using Dims = detail::Dims;

  Dims shape_of(int id) const { return graph.nodes[id].shape; }
  Dims random_strides(const Dims& shape);
  std::byte* allocate(detail::DType type, const Dims& shape, const Dims& strides);

  int partner(int id);
  int grow(int id);
  int restride(int id);
  int unfold(int id);
  int stencil(int id);
  int reshape(int id);
  int pad(int id);
  int map(int id);
  int reduce(int id);
  int fold(int id);
  int overlap_add(int id);
  int multiply(int id);
  int join(int id);
  int along(int id);
  int indices(const Dims& shape, int64_t extent);
  Random random_;
  Kind kind_;
};

}  // namespace test
