// The key by which plans are found again.
#pragma once

#include <cstdint>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// All of a graph that its plan depends on, as a list of numbers: its structure and geometry, but no addresses of
/// tensors and no constants. It is many times smaller than the nodes.
class Signature {
 public:
  void assign(const Graph& graph) {
    words_.clear();
    add(std::ssize(graph.nodes));
    for (const Node& node : graph.nodes) {
      // The bindings name each field, so that a new one cannot be forgotten here.
      const auto& [primitive, type, shape, operands, slot, strides, restriding, before, mode, kernel, domain, folding,
                   axis, materializes] = node;
      add_all(halves(static_cast<int>(primitive), static_cast<int>(type)), halves(static_cast<int>(mode), slot), shape,
              operands, strides, restriding.origin, restriding.walks.size(), before, reinterpret_cast<intptr_t>(kernel),
              domain, halves(axis, materializes ? 1 : 0));
      for (const auto& [extent, along, step, twin] : restriding.walks) add_all(extent, step, halves(along, twin));
      if (primitive == Primitive::fold) add_all(folding.axis, folding.step, folding.dilation);
    }
    for (const auto& [node, buffer, strides] : graph.outputs) add_all(halves(node, buffer), strides);
  }

  uint32_t hash() const {
    Hash hash;
    for (const int64_t word : words_) hash.add(word);
    return hash.value();
  }

  int64_t bytes() const { return std::ssize(words_) * int64_t{sizeof(int64_t)}; }
  bool operator==(const Signature&) const = default;

 private:
  static int64_t halves(int high, int low) { return int64_t{high} << 32 | static_cast<uint32_t>(low); }

  void add(int64_t word) { words_.push_back(word); }
  void add(const Dims& dims) {
    add(dims.size());
    for (const int64_t word : dims) add(word);
  }
  void add_all(const auto&... parts) { (add(parts), ...); }

  std::vector<int64_t> words_;
};

}  // namespace pleat::PLEAT_DETAIL
