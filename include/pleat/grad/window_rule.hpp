// Takes the gradient of a statistic of overlapping windows back through their levels, so that its work grows with the
// count of those, and not with that of the taps.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/expr/reducers.hpp>
#include <pleat/grad/backward.hpp>
#include <pleat/grad/window_slopes.hpp>

namespace pleat::PLEAT_DETAIL {

/// The stand-in is a mark. Its operands are the reference, the terms, and last the windows, which are one restriding.
template <class Slope>
struct WindowRule {
  /// The stand-in for the reduction of `id` to `kept`, if levels pay. `lower_terms` gives the reference and the terms.
  static std::optional<int> add(Graph& graph, int id, const Dims& kept, const auto& lower_terms) {
    if (!graph.varies(id) || product(graph.nodes[id].shape) == 0 || sharing_in_reduction(graph, id, kept) < 2)
      return std::nullopt;
    const std::optional<Windows> windows = Composing::windows(graph, id, kept);
    if (!windows || !Composing::cut(graph, *windows, Slope::is_ordered)) return std::nullopt;
    Dims operands = lower_terms();
    for (int64_t& operand : operands) operand = graph.reshape(static_cast<int>(operand), windows->kept);
    operands.push_back(graph.restride(windows->source, windows->view));
    // Two kinds of slope may have the same operands.
    const int mark = graph.mark(operands, Graph::Mark::unique);
    graph.set_rule(mark, {&apply});
    return graph.reshape(mark, kept);
  }

 private:
  static void apply(Backward& backward, int id, int g) {
    Graph& graph = backward.graph;
    Dims terms = graph.nodes[id].operands;
    const Node view = graph.nodes[terms.pop_back()];
    const Windows windows{static_cast<int>(view.operands[0]), view.restriding, graph.nodes[id].shape};
    const int64_t reference = terms.erase(0);
    const Dims pulled = pull(graph, windows, reference, Slope::start(graph, windows, reference, terms, g));
    backward.send(windows.source, static_cast<int>(pulled[0]));
  }

  /// Takes what windows carry back to the elements of their source.
  static Dims pull(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    const Adjoints adjoints(graph);
    const std::optional<WindowCut> cut = Composing::cut(graph, windows, Slope::is_ordered);
    if (!cut) {
      const Dims shape = graph.nodes[windows.source].shape;
      Dims pulled = Slope::spread(graph, windows, reference, carried);
      for (int64_t& each : pulled)
        each = adjoints.padded(adjoints.restride(static_cast<int>(each), windows.view, shape), shape);
      return pulled;
    }
    if (!cut->has_levels) {
      Dims pulled = pull(graph, cut->first, reference, carried);
      const Dims rest = pull(graph, cut->second, reference, Slope::left_by(graph, cut->first, reference, carried));
      for (int i = 0; i < pulled.size(); ++i)
        pulled[i] = adjoints.add(static_cast<int>(pulled[i]), static_cast<int>(rest[i]));
      return pulled;
    }
    const int own = Slope::reference(graph, cut->first);
    return pull(graph, cut->first, own, pull(graph, cut->second.over(own), reference, carried));
  }
};

}  // namespace pleat::PLEAT_DETAIL
