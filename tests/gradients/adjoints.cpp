// The adjoint identity <A x, y> = <x, A' y>, for random movement A. The elements are small integers, so it is exact.
#include "support/random_graph.hpp"
#include "support/reference.hpp"

using namespace test;
using namespace detail;

namespace {

double inner(const std::vector<Word>& a, const std::vector<Word>& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += from_word<double>(a[i]) * from_word<double>(b.at(i));
  return sum;
}

}  // namespace

TEST_CASE("the gradient of movement is its adjoint") {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    INFO("seed ", seed);
    RandomGraph random(seed, RandomGraph::movement_only);
    Graph& graph = random.graph;
    const int moved = graph.outputs[0].node;
    for (int id = 0; id <= moved; ++id) graph.set_rule(id, {});  // so that they vary
    const int upstream = random.input(DType::float64, Dims(graph.nodes[moved].shape));
    const int gradient = Backward(graph, moved, upstream).gradient_of(0);
    if (gradient != Backward::none) random.output(gradient);
    const auto values = evaluate_plainly(graph);
    CHECK_EQ(inner(values[moved], values[upstream]),
             gradient == Backward::none ? 0 : inner(values[0], values[gradient]));
    Engine::run(graph);
    CHECK_EQ(random.difference(), "");
  }
}
