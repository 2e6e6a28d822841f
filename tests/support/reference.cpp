#include "reference.hpp"

#include <cstring>

namespace test {
namespace {

using namespace pleat;
using namespace pleat::detail;

Word read_element(const std::byte* from, DType type) {
  Word element = 0;
  std::memcpy(&element, from, size_of(type));
  return element;
}

/// A kernel's formula at one point.
Word call_once(const Kernel& kernel, const Word* constants, DimsRef inputs) {
  using Lanes = std::array<std::byte, lanes * sizeof(Word)>;
  std::array<Lanes, max_inputs> copies;
  Lanes output;
  const std::array<int64_t, max_inputs> offsets{};
  Block block{{.columns = kernel.width, .taps = 1, .tap_offsets = offsets.data()}, output.data(), constants, {}, {}};
  for (int i = 0; i < length(inputs); ++i) {
    const int64_t size = size_of(kernel.inputs[i]);
    for (int lane = 0; lane < lanes; ++lane) std::memcpy(&copies[i][lane * size], &inputs[i], size);
    block.inputs[i] = {copies[i].data(), 0, size};
  }
  kernel.run(block);
  return read_element(output.data(), kernel.result);
}

/// Where a padded axis's `index` is in the source, or -1.
int64_t unpad(PadMode mode, int64_t index, int64_t extent) {
  if (index >= 0 && index < extent) return index;
  if (mode == PadMode::constant) return -1;
  if (mode == PadMode::circular) return (index % extent + extent) % extent;
  if (mode == PadMode::replicate) return index < 0 ? 0 : extent - 1;
  const int64_t edge = mode == PadMode::symmetric ? 1 : 0;
  return index < 0 ? -index - edge : 2 * (extent - 1) - index + edge;
}

void for_each_index(DimsRef shape, const auto& visit) {
  if (product(shape) == 0) return;
  Dims index(length(shape), 0);
  do {
    visit(index);
  } while (advance(index, shape));
}

class Reference {
 public:
  explicit Reference(const Graph& graph) : graph_(graph) {
    for (const Node& node : graph.nodes) {
      values.emplace_back();
      for_each_index(node.shape, [&](const Dims& index) { values.back().push_back(element(node, index)); });
    }
  }

  std::vector<std::vector<Word>> values;

 private:
  Word element(const Node& node, const Dims& index) const {
    switch (node.primitive) {
      case Primitive::load:
        return read_element(graph_.buffers[node.slot] + dot(index, node.strides) * size_of(node.type), node.type);
      case Primitive::iota:
        return index[0];
      case Primitive::restride:
        return restride(node, index);
      case Primitive::reshape:
        return values[node.operands[0]][dot(index, row_major_strides(node.shape))];
      case Primitive::pad:
        return pad(node, index);
      case Primitive::map:
        return formula(node, index);
      case Primitive::reduce:
        return reduce(node, index);
      case Primitive::fold:
        return fold(node, index);
      case Primitive::join:
        return join(node, index);
      case Primitive::gather:
        return at(node.operands[0], moved(index, node.axis, at(node.operands[1], index)));
      case Primitive::scan:
        return scan(node, index);
      case Primitive::aggregate:
        return aggregate(node, index);
      case Primitive::select:
        return select(node, index);
      case Primitive::sort:
        return sort(node, index);
      case Primitive::scatter:
        return scatter(node, index);
    }
    return 0;
  }

  const Dims& shape_of(int64_t id) const { return graph_.nodes[id].shape; }
  const Word* constants(const Node& node) const { return graph_.constants.data() + node.slot; }

  /// Broadcasts.
  Word at(int64_t id, const Dims& index) const {
    const Dims& shape = shape_of(id);
    int64_t flat = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
    }
    return values[id].at(flat);
  }

  Word restride(const Node& node, const Dims& index) const {
    Dims source = node.restriding.origin;
    for (int axis = 0; axis < index.size(); ++axis) {
      const Walk& walk = node.restriding.walks[axis];
      for (const int moved : {walk.axis, walk.twin}) {
        if (moved != Walk::none) source[moved] += index[axis] * walk.step;
      }
    }
    return at(node.operands[0], source);
  }

  Word pad(const Node& node, Dims index) const {
    for (int axis = 0; axis < index.size(); ++axis) {
      index[axis] = unpad(node.mode, index[axis] - node.before[axis], shape_of(node.operands[0])[axis]);
      if (index[axis] < 0) return *constants(node);
    }
    return at(node.operands[0], index);
  }

  Word formula(const Node& node, const Dims& index) const {
    Dims inputs;
    for (const int64_t operand : node.operands) inputs.push_back(static_cast<int64_t>(at(operand, index)));
    return call_once(*node.kernel, constants(node), inputs);
  }

  static Word combine(const Kernel& kernel, const Word* constants, Word a, Word b) {
    return call_once(kernel, constants, Dims{static_cast<int64_t>(a), static_cast<int64_t>(b)});
  }

  Word reduce(const Node& node, const Dims& index) const {
    Dims taps = node.domain;
    for (int axis = 0; axis < taps.size(); ++axis) {
      if (node.shape[axis] == taps[axis]) taps[axis] = 1;
    }
    Word total = *constants(node);
    for_each_index(taps, [&](Dims tap) {
      for (int axis = 0; axis < tap.size(); ++axis) tap[axis] += index[axis];
      total = combine(*node.kernel->combine, constants(node) + 1, total, formula(node, tap));
    });
    return total;
  }

  Word fold(const Node& node, const Dims& index) const {
    const auto [axis, step, dilation] = node.folding;
    const Dims& windows = shape_of(node.operands[0]);
    Dims source = index;
    source.push_back(0);
    Word total = 0;
    for (source[axis] = 0; source[axis] < windows[axis]; ++source[axis]) {
      for (source.back() = 0; source.back() < windows.back(); ++source.back()) {
        if (source[axis] * step + source.back() * dilation != index[axis]) continue;
        total = combine(*node.kernel->combine, nullptr, total, at(node.operands[0], source));
      }
    }
    return total;
  }

  static Dims moved(Dims index, int axis, Word position) {
    index[axis] = static_cast<int64_t>(position);
    return index;
  }

  Word join(const Node& node, Dims index) const {
    const int64_t* operand = node.operands.begin();
    while (index[node.axis] >= shape_of(*operand)[node.axis]) index[node.axis] -= shape_of(*operand++)[node.axis];
    return at(*operand, index);
  }

  /// For sums.
  Word scan(const Node& node, const Dims& index) const {
    const Word own = at(node.operands[0], index);
    if (index[node.axis] == 0) return own;
    const Word before =
        values.back().at(dot(moved(index, node.axis, index[node.axis] - 1), row_major_strides(node.shape)));
    if (node.type == DType::float32) return to_word(from_word<float>(before) + from_word<float>(own));
    if (node.type == DType::float64) return to_word(from_word<double>(before) + from_word<double>(own));
    return (before + own) & (~Word{0} >> (64 - 8 * size_of(node.type)));
  }

  /// For `Horner` of random_graph.cpp.
  Word aggregate(const Node& node, const Dims& index) const {
    std::array<uint32_t, 2> state{0, 1};
    for (int64_t i = 0; i < shape_of(node.operands[0])[node.axis]; ++i) {
      const auto digit = static_cast<uint32_t>(at(node.operands[0], moved(index, node.axis, i)));
      const auto base = static_cast<uint32_t>(at(node.operands[1], moved(index, node.axis, i)));
      state = {state[0] * base + digit, state[1] * base};
    }
    return state.at(index[node.axis]);
  }

  /// For `uint8_t` and `int32_t`.
  Word select(const Node& node, const Dims& index) const {
    std::vector<int32_t> line(shape_of(node.operands[0])[node.axis]);
    for (size_t i = 0; i < line.size(); ++i)
      line[i] = static_cast<int32_t>(at(node.operands[0], moved(index, node.axis, i)));
    std::sort(line.begin(), line.end());
    const auto first = static_cast<size_t>(from_word<double>(*constants(node)) * static_cast<double>(line.size() - 1));
    return static_cast<uint32_t>(line[std::min(first + index[node.axis], line.size() - 1)]);
  }

  /// For integers.
  Word sort(const Node& node, const Dims& index) const {
    const DType type = node.kernel->inputs[0];
    const int spare = type == DType::uint8 ? 0 : 64 - 8 * size_of(type);
    std::vector<std::pair<int64_t, Word>> line;
    for (int64_t i = 0; i < shape_of(node.operands[0])[node.axis]; ++i) {
      const auto value = static_cast<int64_t>(at(node.operands[0], moved(index, node.axis, i)) << spare);
      line.emplace_back(constants(node)[0] != 0 ? ~value : value, i);
    }
    const auto wanted = line.begin() + static_cast<int64_t>(constants(node)[1]) + index[node.axis];
    std::nth_element(line.begin(), wanted, line.end());
    return wanted->second;
  }

  Word scatter(const Node& node, const Dims& index) const {
    Word result = at(node.operands[0], index);
    for (int64_t i = 0; i < shape_of(node.operands[1])[node.axis]; ++i) {
      const Dims source = moved(index, node.axis, i);
      if (static_cast<int64_t>(at(node.operands[1], source)) != index[node.axis]) continue;
      const Word value = at(node.operands[2], source);
      result = node.kernel->combine != nullptr ? combine(*node.kernel->combine, nullptr, result, value) : value;
    }
    return result;
  }

  const Graph& graph_;
};

}  // namespace

std::vector<std::vector<Word>> evaluate_plainly(const Graph& graph) { return Reference(graph).values; }

}  // namespace test
