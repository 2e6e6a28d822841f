// A seal holds a tree whose type is forgotten, for any number of expressions to share.
//
// A loop nests seals as deeply as it is long, so they are neither lowered nor destroyed by unbounded recursion.
#pragma once

#include <memory>
#include <pleat/core/linkage.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Graph;
struct Seal;

using Seals = std::vector<const Seal*>;

struct Seal {
  /// Adds the tree to a graph, and returns the node of its root.
  int (*lower)(const Seal& self, Graph& graph);
  /// Appends the seals that are leaves of the tree.
  void (*list_inner)(const Seal& self, Seals& found);
  mutable std::shared_ptr<const Seal> next_to_destroy{};

  /// Destroys a seal that has no other owner. Those that this frees wait in a list, and are destroyed after it.
  PLEAT_ENGINE static void destroy(std::shared_ptr<const Seal> seal);
};

}  // namespace pleat::PLEAT_DETAIL
