#include "random_graph.hpp"

#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include "exact.hpp"
#include "reference.hpp"

namespace test {
namespace {

using namespace detail;

constexpr std::byte untouched{0xa5};
constexpr int64_t most_elements = 12'000;
constexpr std::array types{DType::int32,   DType::int32,   DType::int64,   DType::uint8,  DType::int16,
                           DType::float32, DType::float32, DType::float32, DType::float64};
/// A `float` holds each whole number up to this.
constexpr double most_exact = 1 << 24;

/// Of digits and their bases: a number, and the product of the bases.
struct Horner : Reducer<Types<int32_t, int32_t>> {
  static auto combine(const auto& before, const auto& after) {
    return std::tuple{get<0>(before) * get<1>(after) + get<0>(after), get<1>(before) * get<1>(after)};
  }
};

using Product = Apply<op::Mul, float, Input<float>, Input<float>>;
constexpr const Kernel& slope_kernel = map_kernel<Partial<Product, Path<Product, 0>, false>>;

struct Kernels {
  const Kernel* add;
  const Kernel* multiply;
  const Kernel* scale_and_shift;
  const Kernel* remainder;
  const Kernel* sum;
  const Kernel* sum_of_products;
  const Kernel* sum_of_triples;
  const Kernel* largest;
  const Kernel* from_int64;
  const Kernel* to_int32;
  const Kernel* gather;
  const Kernel* scan;
  const Kernel* sort;
  const Kernel* scatter;
  const Kernel* scatter_add;
  Word lowest;
  Word (*word_of)(double);
};

template <class T>
Kernels kernels_of() {
  using X = Input<T>;
  using Product = Apply<op::Mul, T, X, X>;
  constexpr bool small = sizeof(T) <= 2;
  return {&narrowable_kernel_of<small, Apply<op::Add, T, X, X>>(),
          &narrowable_kernel_of<small, Product>(),
          &narrowable_kernel_of<small, Apply<op::Add, T, Apply<op::Mul, T, X, Constant<T>>, Constant<T>>>(),
          &map_kernel<Apply<op::Fmod, T, X, Constant<T>>>,
          &narrowable_kernel_of<small, X, op::Sum>(),
          &narrowable_kernel_of<small, Product, op::Sum>(),
          &reduce_kernel<op::Sum, Apply<op::Mul, T, X, Product>>,
          &narrowable_kernel_of<small, X, op::Maximum>(),
          &map_kernel<Apply<op::Cast<T>, T, Input<int64_t>>>,
          &map_kernel<Apply<op::Cast<int32_t>, int32_t, X>>,
          &gather_kernel<T>,
          &scan_kernel<Running<op::Sum, T>>,
          &sort_kernel<T>,
          &scatter_kernel<T, Put>,
          &scatter_kernel<T, op::Add>,
          to_word(Floating<T> ? T{0} : lowest<T>()),
          [](double number) { return to_word(static_cast<T>(number)); }};
}

Kernels kernels_of(DType type) {
  return type == DType::float32   ? kernels_of<float>()
         : type == DType::float64 ? kernels_of<double>()
         : type == DType::int32   ? kernels_of<int32_t>()
         : type == DType::int64   ? kernels_of<int64_t>()
         : type == DType::int16   ? kernels_of<int16_t>()
                                  : kernels_of<uint8_t>();
}

/// The standard deviation or the norm of a node, as the library composes it.
template <class T>
int add_spread(Graph& graph, int id, const Dims& kept, bool is_norm) {
  constexpr int rank = 9;
  const Dims shape = Adjoints::aligned(graph.nodes[id].shape, rank);
  const auto x = lazy(Pending<T, rank>{{to_shape<rank>(shape)}, &graph, graph.reshape(id, shape)});
  const auto axes = to_shape<rank>(Adjoints::aligned(kept, rank));
  return graph.reshape(is_norm ? Trees::of(euclidean_norm(x, axes)).lower(graph)
                               : Trees::of(Moments(x, axes, 64).standard_deviation(Correction{0})).lower(graph),
                       kept);
}

/// A node as an expression of rank 3.
template <class T>
auto cube(Graph& graph, int id) {
  return lazy(Pending<T, 3>{{to_shape<3>(graph.nodes[id].shape)}, &graph, id});
}

/// Attention within a band. Its scores lie so far apart that each query takes just one value, which is exact.
template <class T>
int add_attention(Graph& graph, const std::array<int, 3>& nodes, Range band) {
  const auto [queries, keys, values] = nodes;
  const auto places = indices(graph.nodes[keys].shape[2]);
  const auto lag = indices<1>(graph.nodes[queries].shape[1]).clamp_max(places.numel() - 1) - places;
  const auto scores = (matmul(cube<T>(graph, queries), cube<T>(graph, keys)) * 64 + places) * 1024;
  const auto masked = where((lag >= band.begin) & (lag < band.end), scores, -inf);
  return Trees::of(matmul(masked.softmax(2), cube<T>(graph, values))).lower(graph);
}

}  // namespace

RandomGraph::RandomGraph(uint64_t seed, Kind kind) : random_(seed), kind_(kind) {
  Dims shape;
  for (int rank = random_.below(5); shape.size() < rank;) {
    const int64_t longest = std::min<int64_t>(
        random_.one_in(3) ? 150 : 9, (kind == folded_products ? 150 : 2000) / std::max<int64_t>(product(shape), 1));
    shape.insert(random_.below(shape.size() + 1), random_.one_in(60) ? 0 : random_.between(1, longest));
  }
  if (kind == pixels) shape = {random_.between(1, 7), random_.between(60, 200), random_.between(1, 8)};
  if (kind == pairs) shape = {random_.between(20, 100)};
  if (kind == butterflies) shape = {random_.between(1, 2), random_.between(1, 3) << random_.between(7, 10)};
  std::vector<int> trail{input(kind == movement_only ? DType::float64 : types[random_.below(types.size())], shape)};
  for (int steps = 1 + random_.below(kind == deep ? 200 : kind == butterflies ? 24 : 9); steps > 0; --steps) {
    const int last = trail.back();
    const int id = seed % 7 == 4 && kind != movement_only && random_.one_in(3) ? summarise(last) : grow(last);
    const int64_t size = product(shape_of(id));
    const Kernels kernels = kernels_of(graph.nodes[last].type);
    if (kind != movement_only && is_floating(graph.nodes[last].type) && largest_in(id) > most_exact) {
      const Dims own = shape_of(last);
      trail.push_back(graph.compute(*kernels.remainder, {{last}, {kernels.word_of(11)}}, own, own));
    } else if (shape_of(id).size() <= 7 && (kind == deep ? 16 <= size && size <= 2000 : size <= most_elements)) {
      const bool is_stored = kind == stored_steps ? steps % 4 != 0 : seed % 5 == 4 && steps % 2 == 0;
      trail.push_back(is_stored ? graph.materialize(id) : id);
    }
  }
  const bool real = kind != movement_only && is_floating(graph.nodes[trail.back()].type);
  const bool has_rows = real && !shape_of(trail.back()).empty() && product(shape_of(trail.back())) > 0;
  if (kind == pairs) {
    for (const int id : {reduce(trail.back()), reduce(trail[random_.below(std::ssize(trail))])})
      output(largest_in(id) <= most_exact ? id : trail[0]);
    return;
  }
  if (kind == long_lines) {
    output(work_on_lines(trail.back()));
  } else if (has_rows && (seed % 8 == 2 || seed % 8 == 3)) {
    output(attend(trail.back()));
  } else if (has_rows && seed % 8 == 7) {
    output(bands(trail.back()));
  } else {
    output(real && random_.one_in(2) ? spread(trail.back()) : trail.back());
  }
  if (random_.one_in(5)) output(trail[random_.below(std::ssize(trail))]);
  for (int i = 0; kind == stored_steps && i < 2; ++i) {
    const int id = reduce(trail[random_.below(std::ssize(trail))]);
    if (largest_in(id) <= most_exact) output(graph.materialize(id));
  }
}

CpuTarget RandomGraph::tiny_target() {
  CpuTarget target;
  target.tile_outputs = random_.between(1, 200);
  target.chunk_taps = random_.between(1, 8);
  target.part_taps = random_.between(1, 30);
  target.scatter_hits = 0;
  target.scratch_limit = int64_t{1} << random_.between(6, 16);
  target.pack_bytes = int64_t{1} << random_.between(4, 12);
  target.nest_stages = int64_t{1} << random_.between(2, 7);
  target.tolerated_waste = random_.one_in(2) ? 0 : max_elements;
  target.cached_bytes = target.streamed_bytes = target.unpadded_percent = target.narrowed_points = 0;
  target.streamed_run = 1;
  target.whole_aggregate_taps = target.whole_fold_taps = 2;
  target.unpadded_elements = target.unpadded_vectors = random_.one_in(2) ? 0 : 16;
  target.gemm_extent = random_.between(1, 3);
  // Without a program each buffer of scratch is an allocation of its own, whose ends the sanitizers can watch.
  if (random_.one_in(3)) target.program_bytes = 0;
  if (random_.one_in(2)) target.small_stage = 0;
  return target;
}

std::string RandomGraph::difference() const {
  const auto values = evaluate_plainly(graph);
  for (const Output& output : graph.outputs) {
    if (spread_ && output.node > spread_->operand) {
      if (std::string found = spread_difference(values[spread_->operand]); !found.empty()) return found;
      continue;
    }
    const Node& node = graph.nodes[output.node];
    const int size = size_of(node.type);
    std::vector<std::byte> expected(reach("", node.shape, output.strides).end * size, untouched);
    Dims index(node.shape.size(), 0);
    for (const Word element : values[output.node]) {
      std::memcpy(&expected[dot(index, output.strides) * size], &element, size);
      advance(index, node.shape);
    }
    const auto wrong = std::mismatch(expected.begin(), expected.end(), graph.buffers[output.buffer]).first;
    if (wrong != expected.end()) return text("offset ", (wrong - expected.begin()) / size, " of shape ", node.shape);
  }
  return "";
}

std::string RandomGraph::spread_difference(const std::vector<Word>& elements) const {
  const Output& output = graph.outputs[0];
  const Node& node = graph.nodes[output.node];
  const auto number = [&](Word word) {
    return node.type == DType::float32 ? from_word<float>(word) : from_word<double>(word);
  };
  std::map<int64_t, std::vector<long double>> results;  // the elements of each, by its offset
  Dims strides = output.strides;
  for (int axis = 0; axis < strides.size(); ++axis) strides[axis] *= node.shape[axis] == 1 ? 0 : 1;
  Dims index(node.shape.size(), 0);
  for (const Word element : elements) {
    results[dot(index, strides)].push_back(number(element));
    advance(index, shape_of(spread_->operand));
  }
  for (const auto& [offset, terms] : results) {
    const long double exact = spread_->is_norm ? exact_norm(terms) : exact_moments(terms).deviation;
    Word word = 0;
    std::memcpy(&word, graph.buffers[output.buffer] + offset * size_of(node.type), size_of(node.type));
    if (!(std::abs(number(word) - exact) <= 5e-6 * exact)) return text(number(word), " for ", exact, " at ", offset);
  }
  return "";
}

/// A bound on a node of floats, none of which is negative. A result of integers has the bound of what it came from.
double RandomGraph::largest_in(int id) {
  while (std::ssize(largest_) <= id) {
    const Node& node = graph.nodes[largest_.size()];
    const Kernels kernels = kernels_of(node.type);
    const bool multiplies = node.kernel == kernels.multiply || node.kernel == kernels.sum_of_products ||
                            node.kernel == kernels.sum_of_triples || node.kernel == &weighing_kernel<float> ||
                            node.kernel == &weighing_kernel<float, true> || node.kernel == &slope_kernel;
    const bool adds = node.kernel == kernels.add || node.primitive == Primitive::scatter;
    double largest = node.primitive == Primitive::iota ? static_cast<double>(node.shape[0]) : multiplies ? 1 : 10;
    for (const int64_t operand : node.operands) {
      const double own = largest_[operand];
      largest = multiplies ? largest * own : adds ? largest + own : std::max(largest, own);
    }
    int64_t terms = 1;
    if (node.primitive == Primitive::reduce) terms = product(node.domain) / std::max<int64_t>(product(node.shape), 1);
    if (node.primitive == Primitive::fold) terms = shape_of(node.operands[0]).back();
    if (node.primitive == Primitive::scan) terms = node.shape[node.axis];
    if (node.primitive == Primitive::scatter) terms = shape_of(node.operands[1])[node.axis];
    if (node.kernel == kernels.scale_and_shift) terms = 4;
    largest_.push_back(node.kernel == kernels.remainder ? 10
                                                        : largest * static_cast<double>(std::max<int64_t>(terms, 1)));
  }
  return largest_[id];
}

Dims RandomGraph::random_strides(const Dims& shape) {
  if (random_.one_in(2)) return row_major_strides(shape);
  Dims order;
  for (int axis = 0; axis < shape.size(); ++axis) order.insert(random_.below(axis + 1), axis);
  Dims strides(shape.size(), 0);
  int64_t stride = random_.one_in(3) ? random_.between(2, 5) : 1;
  for (const int64_t axis : order) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1) + (random_.one_in(4) ? 1 : 0);
  }
  return strides;
}

std::byte* RandomGraph::allocate(DType type, const Dims& shape, const Dims& strides) {
  return memory.emplace_back(std::max<int64_t>(reach("", shape, strides).end * size_of(type), 1), untouched).data();
}

int RandomGraph::input(DType type, const Dims& shape) {
  if (kind_ != movement_only && random_.one_in(12)) {
    const int numbers = graph.reshape(graph.add({Primitive::iota, DType::int64, {product(shape)}}), shape);
    return graph.compute(*kernels_of(type).from_int64, {.operands = {numbers}}, shape, shape);
  }
  const Dims strides = random_strides(shape);
  std::byte* data = allocate(type, shape, strides);
  for (std::byte& byte : memory.back()) byte = static_cast<std::byte>(random_.below(256));
  const int stretch = random_.one_in(4) ? 20 : 1;
  Word number = 0;
  for (size_t at = 0; is_floating(type) && at + size_of(type) <= memory.back().size(); at += size_of(type)) {
    if (at == 0 || random_.one_in(stretch)) number = kernels_of(type).word_of(1 + random_.below(9));
    std::memcpy(data + at, &number, size_of(type));
  }
  return graph.load(type, data, shape, strides);
}

/// A node that broadcasts to the shape of `id`: an earlier one, a reduction of `id`, or a new input.
int RandomGraph::partner(int id) {
  const DType type = graph.nodes[id].type;
  Dims shape = shape_of(id);
  for (int other = random_.below(id + 1); other < id; ++other) {
    Dims both = shape;
    const bool fits = shape_of(other).size() <= shape.size() && broadcast_into(both, shape_of(other)) && both == shape;
    if (fits && graph.nodes[other].type == type) return other;
  }
  if (random_.one_in(3)) return reduce(id);
  for (int64_t& extent : shape) extent = random_.one_in(3) ? 1 : extent;
  return input(type, shape.from(random_.one_in(3) ? random_.below(shape.size() + 1) : 0));
}

int RandomGraph::grow(int id) {
  using G = RandomGraph;
  constexpr std::array steps{&G::restride, &G::restride, &G::unfold,  &G::unfold,      &G::reshape, &G::pad,
                             &G::map,      &G::map,      &G::reduce,  &G::reduce,      &G::fold,    &G::multiply,
                             &G::join,     &G::along,    &G::stencil, &G::overlap_add, &G::filter};
  constexpr std::array movements{&G::restride, &G::restride, &G::unfold, &G::reshape, &G::pad, &G::fold, &G::join};
  if (kind_ == movement_only) return (this->*movements[random_.below(movements.size())])(id);
  if (kind_ == resampling && random_.one_in(2)) return resample(id);
  if (kind_ == pairs && !random_.one_in(5)) return work_on_pairs(id);
  if (kind_ == butterflies && !random_.one_in(16)) return butterfly(id);
  if (kind_ == rolling && random_.one_in(2)) return roll(id);
  if (kind_ == pixels && !random_.one_in(5)) return work_on_pixels(id);
  if (kind_ == folded_products && !random_.one_in(4)) return fold_product(id);
  return (this->*steps[random_.below(steps.size())])(id);
}

/// A square of a vector, or a square that meets its transpose, its mirror image or its own summary.
int RandomGraph::work_on_pairs(int id) {
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  const Dims shape = shape_of(id);
  if (shape.size() == 1 && shape[0] <= 100) {
    const Dims square(2, shape[0]);
    return graph.compute(*kernels.multiply, {.operands = {id, graph.reshape(id, Dims{shape[0], 1})}}, square, square);
  }
  if (shape.size() != 2 || shape[0] != shape[1]) return map(id);
  const int choice = random_.below(3);
  const int other = choice == 0   ? graph.restride(id, movement::transpose(shape, 0, 1))
                    : choice == 1 ? graph.restride(id, movement::flip(shape, Dims{random_.below(2)}))
                                  : reduce(id);
  return graph.compute(*kernels.add, {.operands = {id, other}}, shape, shape);
}

/// Pairs of elements that lie a power of two apart along the last axis are swapped, riffled or summed.
int RandomGraph::butterfly(int id) {
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  const Dims shape = shape_of(id);
  if (shape.empty() || shape.back() % 2 != 0 || product(shape) == 0) return map(id);
  const int64_t apart = std::gcd(shape.back() / 2, int64_t{1} << random_.below(10));
  const Dims pairs{product(shape) / (2 * apart), 2, apart};
  const int paired = graph.reshape(id, pairs);
  const int choice = random_.below(4);
  const int sums = choice == 0 ? graph.compute(*kernels.sum, {{paired}, {0, 0}}, pairs, Dims{pairs[0], 1, apart}) : 0;
  const int moved = choice == 0   ? graph.restride(sums, movement::expand("", shape_of(sums), pairs))
                    : choice == 1 ? graph.restride(paired, movement::transpose(pairs, 1, 2))
                                  : graph.restride(paired, movement::flip(pairs, Dims{1}));
  const int other = random_.one_in(2) ? id : partner(id);
  return graph.compute(*kernels.add, {.operands = {graph.reshape(moved, shape), other}}, shape, shape);
}

int RandomGraph::restride(int id) {
  const Dims shape = shape_of(id);
  if (shape.empty()) return graph.restride(id, movement::expand("", shape, Dims{random_.between(1, 20)}));
  const int axis = random_.below(shape.size());
  const int other = random_.below(shape.size());
  const int64_t extent = shape[axis];
  const int choice = random_.below(7);
  if (choice == 0) return graph.restride(id, movement::flip(shape, Dims{axis}));
  if (choice == 1 && extent > 0) return graph.restride(id, movement::select(shape, axis, random_.below(extent)));
  if (choice == 2 && axis != other)
    return graph.restride(id, movement::diagonal(shape, random_.between(-1, 1), axis, other));
  if (choice == 3) {
    const int64_t start = random_.between(0, extent / 3);
    return graph.restride(id, movement::slice(shape, axis, start, extent - start / 2, random_.between(1, 4)));
  }
  Restriding restriding = movement::transpose(shape, axis, other);
  if (choice == 4) restriding.walks.insert(axis, walk(random_.between(1, 3)));
  return graph.restride(id, restriding);
}

int RandomGraph::unfold(int id) {
  for (int rounds = 1 + random_.below(2); rounds > 0; --rounds) {
    const Dims shape = shape_of(id);
    const int axis = random_.below(std::max(shape.size(), 1));
    if (shape.empty() || shape[axis] == 0 || product(shape) > most_elements) break;
    const int64_t dilation = random_.one_in(4) ? random_.between(2, 3) : 1;
    const int64_t size =
        random_.between(1, std::min<int64_t>((shape[axis] - 1) / dilation + 1, random_.one_in(4) ? 70 : 5));
    id = graph.restride(id,
                        movement::unfold(shape, axis, size, random_.one_in(2) ? 1 : random_.between(1, 4), dilation));
  }
  return id;
}

/// A reduction of padded windows over the last two axes, as pools and filters are.
int RandomGraph::stencil(int id) {
  id = pad(id);
  const Dims plane = shape_of(id);
  if (plane.size() < 2 || product(plane) == 0 || product(plane) > most_elements) return id;
  const int64_t step = random_.between(1, random_.one_in(4) ? 4 : 2);
  for (const int axis : {plane.size() - 2, plane.size() - 1}) {
    const int64_t size = random_.between(1, std::min<int64_t>(plane[axis], random_.one_in(4) ? 30 : 4));
    id = graph.restride(id, movement::unfold(shape_of(id), axis, size, step, 1));
  }
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  const Dims domain = shape_of(id);
  Dims shape = domain.first(plane.size());
  shape.append(Dims{1, 1});
  if (random_.one_in(2)) return graph.compute(*kernels.largest, {{id}, {kernels.lowest, 0}}, domain, shape);
  const int weights = input(graph.nodes[id].type, domain.from(plane.size()));
  return graph.compute(*kernels.sum_of_products, {{id, weights}, {0, 0}}, domain, shape);
}

/// Weighted windows along the first axis, with weights of their own for each index of the others. Or else long windows
/// with a stride, over all the elements as one signal.
int RandomGraph::filter(int id) {
  const int64_t count = product(shape_of(id));
  if (count < 32) return id;
  const bool is_signal = random_.one_in(2);
  if (is_signal) id = graph.reshape(id, Dims{count});
  const int64_t size = is_signal ? random_.between(16, 32) : random_.between(1, std::min<int64_t>(shape_of(id)[0], 5));
  id = graph.restride(id, movement::unfold(shape_of(id), 0, size, is_signal ? random_.between(2, 6) : 1, 1));
  const Dims domain = shape_of(id);
  Dims shape = domain;
  shape.back() = 1;
  const DType type = graph.nodes[id].type;
  return graph.compute(*kernels_of(type).sum_of_products, {{id, input(type, domain.from(1))}, {0, 0}}, domain, shape);
}

int RandomGraph::reshape(int id) {
  Dims shape = shape_of(id);
  for (int merges = random_.below(3); merges > 0 && shape.size() > 1; --merges) {
    const int axis = random_.below(shape.size() - 1);
    const int64_t merged = shape.erase(axis);
    shape[axis] *= merged;
  }
  if (!shape.empty() && random_.one_in(2)) {
    const int axis = random_.below(shape.size());
    int64_t factor = random_.between(1, 12);
    while (shape[axis] % factor != 0) --factor;
    shape[axis] /= factor;
    shape.insert(axis + random_.below(2), factor);
  }
  return graph.reshape(id, shape);
}

int RandomGraph::pad(int id) {
  Dims shape = shape_of(id);
  const auto mode = product(shape) == 0 ? PadMode::constant : static_cast<PadMode>(random_.below(5));
  Dims before(shape.size(), 0);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (random_.one_in(2)) continue;
    const int64_t widest = mode == PadMode::constant ? 4 : std::min<int64_t>(shape[axis] - 1, 4);
    const int64_t narrowest = -std::min<int64_t>(shape[axis] / 3, 2);
    before[axis] = random_.between(narrowest, widest);
    shape[axis] += before[axis] + random_.between(narrowest, widest);
  }
  const Word constant = kernels_of(graph.nodes[id].type).word_of(kind_ == movement_only ? 0 : random_.below(10));
  return graph.pad(id, shape, before, mode, constant);
}

int RandomGraph::map(int id) {
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  const Dims shape = shape_of(id);
  const int choice = random_.below(6);
  if (choice == 0) return graph.compute(*kernels.to_int32, {.operands = {id}}, shape, shape);
  if (choice == 1)
    return graph.compute(*kernels.scale_and_shift, {{id}, {kernels.word_of(3), kernels.word_of(random_.below(9))}},
                         shape, shape);
  return graph.compute(choice == 2 ? *kernels.multiply : *kernels.add, {.operands = {id, partner(id)}}, shape, shape);
}

int RandomGraph::reduce(int id) {
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  const Dims domain = shape_of(id);
  Dims shape = domain;
  const int last_few = random_.one_in(2) ? 1 + random_.below(2) : 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (last_few > 0 ? axis >= shape.size() - last_few : random_.one_in(2)) shape[axis] = 1;
  }
  const int choice = random_.below(3);
  if (choice == 0) return graph.compute(*kernels.largest, {{id}, {kernels.lowest, 0}}, domain, shape);
  if (choice == 1) return graph.compute(*kernels.sum, {{id}, {0, 0}}, domain, shape);
  return graph.compute(*kernels.sum_of_products, {{id, partner(id)}, {0, 0}}, domain, shape);
}

int RandomGraph::fold(int id) {
  Dims shape = shape_of(id);
  if (shape.size() < 2) return id;
  const int64_t taps = shape.pop_back();
  const Folding folding{random_.below(shape.size()), random_.between(1, 4), random_.one_in(4) ? 2 : 1};
  int64_t& extent = shape[folding.axis];
  if (extent == 0) return id;
  extent = (extent - 1) * folding.step + window_span("", taps, folding.dilation) + random_.below(folding.step);
  return graph.fold(id, shape, folding, kernels_of(graph.nodes[id].type).sum);
}

/// Cuts the last one or two axes into windows, works on those, and folds them back.
int RandomGraph::overlap_add(int id) {
  const Dims shape = shape_of(id);
  if (product(shape) == 0) return id;
  std::vector<Folding> foldings;
  for (int axis = shape.size() - 1; axis >= std::max(shape.size() - 2, 0); --axis) {
    const int64_t step = std::min(random_.between(1, random_.one_in(3) ? 17 : 4), shape[axis]);
    const int64_t size = std::min(step * random_.between(1, 3) + random_.one_in(4), shape[axis]);
    id = graph.restride(id, movement::unfold(shape_of(id), axis, size, step, 1));
    foldings.insert(foldings.begin(), {axis, step, 1});
  }
  for (int maps = random_.below(3); maps > 0; --maps) id = map(id);
  if (!foldings.empty() && random_.one_in(3)) {
    // A gradient adds a value for each window to its taps in this way.
    const Dims windows = shape_of(id);
    Dims one_each = windows;
    one_each.back() = 1;
    const DType type = graph.nodes[id].type;
    id = graph.compute(*kernels_of(type).sum->combine, {{id, input(type, one_each)}, {0}}, windows, windows);
  }
  for (const Folding& folding : foldings) {
    Dims folded = shape_of(id);
    folded.pop_back();
    folded[folding.axis] = shape[folding.axis];
    id = graph.fold(id, folded, folding, kernels_of(graph.nodes[id].type).sum);
    if (random_.one_in(4)) id = graph.restride(id, movement::slice(folded, folding.axis, 1, shape[folding.axis], 1));
  }
  return id;
}

/// A transposed convolution. One axis has its input channels, a few are folded, and the others may have groups.
int RandomGraph::fold_product(int id) {
  Dims domain = shape_of(id);
  const DType type = graph.nodes[id].type;
  if (domain.size() < 2 || product(domain) == 0 || !is_floating(type)) return id;
  const int depth = random_.below(domain.size());
  const bool may_filter = type == DType::float32 && product(domain) % 2 == 0;
  Dims weights(domain.size(), 1);
  std::vector<Folding> foldings;
  for (int axis = 0; axis < domain.size(); ++axis) {
    if (axis != depth && foldings.size() < 2 && !random_.one_in(4)) {
      const int64_t step = random_.between(1, 3);
      foldings.push_back({axis, may_filter && step == 3 ? 1 : step, random_.one_in(4) ? 2 : 1});
    } else if (axis == depth || random_.one_in(2)) {
      weights[axis] = domain[axis];
    }
  }
  Dims added{random_.one_in(3) ? random_.between(1, 40) : 16 + 5 * random_.below(4)};
  for (size_t i = 0; i < foldings.size(); ++i) added.push_back(random_.between(1, 4));
  Dims windows = domain;
  windows.append(Dims(added.size(), 1));
  weights.append(added);
  domain.append(added);
  if (product(domain) > most_elements) return id;
  Dims shape = domain;
  shape[depth] = 1;
  id = graph.compute(may_filter ? weighing_kernel<float, true> : *kernels_of(type).sum_of_products,
                     {{graph.reshape(id, windows), input(type, weights)}, {0, 0}}, domain, shape);
  for (const Folding& folding : foldings) {
    int64_t& extent = shape[folding.axis];
    extent =
        (extent - 1) * folding.step + window_span("", shape.pop_back(), folding.dilation) + random_.below(folding.step);
    id = graph.fold(id, shape, folding, kernels_of(type).sum);
  }
  return id;
}

/// Contracts the last axis with a new matrix.
int RandomGraph::multiply(int id) {
  Dims domain = shape_of(id);
  if (domain.empty()) return id;
  const Dims matrix{random_.between(1, random_.one_in(3) ? 70 : 9), domain.back()};
  const int rows = graph.restride(id, movement::unsqueeze(domain, -2));
  domain.insert(domain.size() - 1, matrix[0]);
  if (product(domain) > 4 * most_elements) return id;
  Dims shape = domain;
  shape.back() = 1;
  const DType type = graph.nodes[id].type;
  return graph.compute(*kernels_of(type).sum_of_products, {{rows, input(type, matrix)}, {0, 0}}, domain, shape);
}

int RandomGraph::join(int id) {
  Dims shape = shape_of(id);
  if (shape.empty()) return id;
  const int axis = random_.below(shape.size());
  std::vector<int64_t> parts;
  for (int count = 2 + random_.below(2); count > 0; --count) {
    shape[axis] = random_.below(4);
    parts.push_back(kind_ == movement_only || random_.one_in(2) ? id : input(graph.nodes[id].type, shape));
  }
  return graph.join(parts, axis);
}

/// Steps that take channels apart, put them together, or filter along a padded axis.
int RandomGraph::work_on_pixels(int id) {
  using G = RandomGraph;
  constexpr std::array steps{&G::restride,         &G::pad, &G::map, &G::join, &G::stack_slices, &G::weigh,
                             &G::transposed_filter};
  if (!random_.one_in(4)) return (this->*steps[random_.below(steps.size())])(id);
  id = pad(id);
  const Dims shape = shape_of(id);
  if (shape.empty() || product(shape) == 0) return id;
  const int axis = random_.below(shape.size());
  const int64_t size = random_.between(1, std::min<int64_t>(shape[axis], 3));
  id = graph.restride(id, movement::unfold(shape, axis, size, random_.between(1, 2), 1));
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  const Dims domain = shape_of(id);
  Dims kept = domain;
  kept.back() = 1;
  const bool sums = random_.one_in(2);
  id = graph.compute(sums ? *kernels.sum : *kernels.largest, {{id}, {sums ? 0 : kernels.lowest, 0}}, domain, kept);
  return graph.reshape(id, kept.first(shape.size()));
}

/// Joins a few slices along one axis. They are often evenly spaced, and some are mapped first.
int RandomGraph::stack_slices(int id) {
  const Dims shape = shape_of(id);
  if (shape.empty() || product(shape) == 0) return id;
  const int axis = random_.one_in(3) ? random_.below(shape.size()) : shape.size() - 1;
  const int64_t step = random_.between(0, 2);
  const bool are_plain = random_.one_in(2);
  std::vector<int64_t> parts;
  for (int64_t i = 0, count = random_.between(2, 4); i < count; ++i) {
    const int slice = graph.restride(id, movement::narrow(shape, axis, i * step % shape[axis], 1));
    const Dims own = shape_of(slice);
    const Kernel& add = *kernels_of(graph.nodes[id].type).add;
    parts.push_back(are_plain || random_.one_in(3) ? slice : graph.compute(add, {{slice, partner(slice)}}, own, own));
  }
  return graph.join(parts, axis);
}

/// Sums the last axis with weights that are a product, and often the same for many results.
int RandomGraph::weigh(int id) {
  const Dims domain = shape_of(id);
  if (domain.empty()) return id;
  const DType type = graph.nodes[id].type;
  const Dims factors{id, input(type, domain.from(domain.size() - 1)), partner(id)};
  Dims shape = domain;
  shape.back() = 1;
  return graph.compute(*kernels_of(type).sum_of_triples, {factors, {0, 0}}, domain, shape);
}

/// The gradient of a filter without a stride, along one or two axes.
int RandomGraph::transposed_filter(int id) {
  Dims shape = shape_of(id);
  if (graph.nodes[id].type != DType::float32 || shape.size() < 2 || product(shape) == 0) return id;
  const int count = 1 + random_.below(2);
  const int first = random_.below(shape.size() - count + 1);
  Dims weights = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if ((axis >= first && axis < first + count) || random_.one_in(2)) weights[axis] = 1;
  }
  Dims windows = shape;
  windows.append(Dims(count, 1));
  for (int i = 0; i < count; ++i) weights.push_back(random_.between(1, 4));
  shape.append(weights.from(shape.size()));
  id = graph.compute(weighing_kernel<float>, {{graph.reshape(id, windows), input(DType::float32, weights)}, {0, 0}},
                     shape, shape);
  for (int axis = first + count - 1; axis >= first; --axis) {
    const Folding folding{axis, 1, random_.one_in(4) ? 2 : 1};
    shape[axis] += window_span("", shape.pop_back(), folding.dilation) - 1;
    id = graph.fold(id, shape, folding, kernels_of(DType::float32).sum);
  }
  return id;
}

int RandomGraph::indices(const Dims& shape, int64_t extent) {
  const Dims strides = random_strides(shape);
  auto* data = reinterpret_cast<int64_t*>(allocate(DType::int64, shape, strides));
  std::generate_n(data, reach("", shape, strides).end, [&] { return random_.below(extent); });
  return graph.load(DType::int64, data, shape, strides);
}

/// The same indices into `extent` elements. For some extents they have been through a narrower type.
int RandomGraph::widened(int indices, int64_t extent) {
  if (extent % 3 == 2) return indices;
  const Dims shape = shape_of(indices);
  const bool are_bytes = extent % 3 == 0 && extent <= 256;
  const int narrow =
      graph.compute(*kernels_of(are_bytes ? DType::uint8 : DType::int32).from_int64, {{indices}}, shape, shape);
  return graph.compute(are_bytes ? map_kernel<Apply<op::Cast<int64_t>, int64_t, Input<uint8_t>>>
                                 : map_kernel<Apply<op::Cast<int64_t>, int64_t, Input<int32_t>>>,
                       {{narrow}}, shape, shape);
}

int RandomGraph::along(int id) {
  const DType type = graph.nodes[id].type;
  const Kernels kernels = kernels_of(type);
  Dims shape = shape_of(id);
  if (shape.empty() || product(shape) == 0) return id;
  const int axis = random_.below(shape.size());
  const int64_t extent = shape[axis];
  Dims others = shape;
  for (int64_t& other : others) other = random_.one_in(2) ? 1 : other;
  others[axis] = random_.below(20);

  const int choice = random_.below(5);
  if (choice == 0) return graph.along(Primitive::scan, axis, kernels.scan, {{id}, {0, 0}}, shape);
  if (choice == 1) {
    const int64_t first = random_.below(extent);
    shape[axis] = random_.between(1, extent - first);
    return graph.along(Primitive::sort, axis, kernels.sort, {{id}, {to_word(random_.one_in(2)), to_word(first)}},
                       shape);
  }
  if (choice == 2 && random_.one_in(3)) return pick_few(id);
  if (choice == 2 && is_floating(type)) return resample(id);
  if (choice == 2) {
    shape[axis] = others[axis];
    return graph.along(Primitive::gather, axis, kernels.gather,
                       {{id, widened(indices(others, extent), extent)}, {0, 0}}, shape);
  }
  const Kernel* kernel = choice == 3 ? kernels.scatter : kernels.scatter_add;
  return graph.along(Primitive::scatter, axis, kernel,
                     {{id, widened(indices(others, extent), extent), input(type, others)}, {0, 0}}, shape);
}

/// A reducer that does not commute, or a quantile, over some axes, often those of windows.
int RandomGraph::summarise(int id) {
  const bool selects = random_.one_in(2);
  const Dims plane = shape_of(id);
  if (!selects || graph.nodes[id].type != DType::uint8)
    id = graph.compute(*kernels_of(graph.nodes[id].type).to_int32, {{id}}, plane, plane);
  if (const int windows = unfold(id); product(shape_of(windows)) <= 4 * most_elements) id = windows;
  const Dims shape = shape_of(id);
  if (shape.empty() || product(shape) == 0) return id;

  if (selects) {
    const int first = random_.one_in(4) ? random_.below(shape.size()) : std::min(plane.size(), shape.size() - 1);
    Dims rows = shape.first(first);
    rows.push_back(product(shape.from(first)));
    id = graph.reshape(id, rows);
    rows.back() = random_.between(1, 2);
    const Kernel* kernel = graph.nodes[id].type == DType::uint8 ? &select_kernel<uint8_t> : &select_kernel<int32_t>;
    const double quantile = random_.one_in(2) ? 0.5 : random_.below(11) / 10.0;
    return graph.along(Primitive::select, first, kernel, {{id}, {to_word(quantile), to_word(Nans::spoil)}}, rows);
  }
  Dims kept = shape;
  for (int axis = 0; axis < kept.size(); ++axis)
    kept[axis] = axis >= plane.size() || random_.one_in(5) ? 1 : kept[axis];
  const int gains = graph.compute(map_kernel<Constant<int32_t>>, {.constants = {3}}, shape, shape);
  return Composing::aggregate(graph, {&aggregate_kernel<Horner>, 0, random_.between(1, 2), 0}, Dims{id, gains}, kept);
}

/// Cuts windows of any stride, dilation and direction. It then reduces them, perhaps as one line, or folds a gradient.
int RandomGraph::roll(int id) {
  const Dims plane = shape_of(id);
  if (plane.empty() || product(plane) == 0 || product(plane) > most_elements / 8) return id;
  const bool folds = graph.nodes[id].type == DType::float32 && random_.one_in(2);
  if (!folds) id = graph.compute(*kernels_of(graph.nodes[id].type).to_int32, {{id}}, plane, plane);
  std::vector<Folding> foldings;
  for (int axis = plane.size() - 1; axis >= 0 && foldings.size() < 2; --axis) {
    if (axis > 0 && random_.one_in(3)) continue;
    const Folding folding{axis, random_.one_in(2) ? 1 : random_.between(2, 5), random_.one_in(4) ? 3 : 1};
    const int64_t most = std::min<int64_t>((plane[axis] - 1) / folding.dilation + 1, foldings.empty() ? 40 : 4);
    id = graph.restride(id,
                        movement::unfold(shape_of(id), axis, random_.between(1, most), folding.step, folding.dilation));
    if (!folds && random_.one_in(3))
      id = graph.restride(id, movement::flip(shape_of(id), Dims{random_.one_in(2) ? axis : shape_of(id).size() - 1}));
    foldings.insert(foldings.begin(), folding);
  }
  Dims shape = shape_of(id);
  Dims kept = shape.first(plane.size());
  kept.resize(shape.size(), 1);
  if (folds) {
    const int upstream = input(DType::float32, random_.one_in(4) ? shape : kept);
    id = random_.one_in(3) ? graph.restride(upstream, movement::expand("", shape_of(upstream), shape))
                           : graph.compute(slope_kernel, {{upstream, id}}, shape, shape);
    for (const Folding& folding : foldings) {
      shape.pop_back();
      shape[folding.axis] = plane[folding.axis];
      id = graph.fold(id, shape, folding, kernels_of(DType::float32).sum);
    }
    return id;
  }
  if (random_.one_in(2)) {
    shape = shape.first(plane.size());
    shape.push_back(product(shape_of(id)) / product(kept));
    kept.resize(shape.size());
    id = graph.reshape(id, shape);
  }
  if (random_.one_in(3)) return graph.compute(*kernels_of(DType::int32).sum, {{id}, {0, 0}}, shape, kept);
  const int gains = graph.compute(map_kernel<Constant<int32_t>>, {.constants = {3}}, shape, shape);
  return Composing::aggregate(graph, {&aggregate_kernel<Horner>, 0, 2, 0}, Dims{id, gains}, kept);
}

/// Repeats the elements to fill a plane. It then takes a long rolling quantile, the medians of large squares of bytes,
/// the first ranks of long lines, the sums of many rows, or adds whole rows at indices.
int RandomGraph::work_on_lines(int id) {
  const Dims own = shape_of(id);
  if (product(own) == 0) return id;
  const int choice = random_.below(5);
  const int64_t rows = std::array<int64_t, 5>{1, 16, 2, 130, 20}[choice] + random_.below(3);
  const Dims plane{rows, (choice == 0 || choice == 2 ? 400 : 70) + random_.below(100)};
  id = graph.reshape(graph.compute(*kernels_of(graph.nodes[id].type).to_int32, {{id}}, own, own), Dims{product(own)});
  id = graph.along(Primitive::gather, 0, &gather_kernel<int32_t>,
                   {{id, indices({product(plane)}, product(own))}, {0, 0}}, Dims{product(plane)});
  id = graph.reshape(id, plane);

  const Kernels kernels = kernels_of(DType::int32);
  const auto select = [&](const Kernel& kernel, int windows, const Dims& places) {
    Dims shape = places;
    shape.push_back(product(shape_of(windows)) / product(places));
    const int lines = graph.reshape(windows, shape);
    shape.back() = 1;
    return graph.along(Primitive::select, 2, &kernel,
                       {{lines}, {to_word(random_.below(11) / 10.0), to_word(Nans::spoil)}}, shape);
  };
  if (choice == 0) {
    id = graph.restride(id, movement::unfold(plane, 1, random_.between(130, 160), 1, 1));
    return select(select_kernel<int32_t>, id, shape_of(id).first(2));
  }
  if (choice == 1) {
    id = graph.compute(map_kernel<Apply<op::Cast<uint8_t>, uint8_t, Input<int32_t>>>, {{id}}, plane, plane);
    for (const int axis : {0, 1})
      id = graph.restride(id, movement::unfold(shape_of(id), axis, random_.between(9, 15), 1, 1));
    return select(select_kernel<uint8_t>, id, shape_of(id).first(2));
  }
  if (choice == 2)
    return graph.along(Primitive::sort, 1, kernels.sort, {{id}, {to_word(random_.one_in(2)), 0}},
                       Dims{rows, random_.between(1, 100)});
  if (choice == 3) return graph.compute(*kernels.sum, {{id}, {0, 0}}, plane, Dims{rows, 1});
  const int source = input(DType::int32, {random_.between(1, 40), plane[1]});
  return graph.along(Primitive::scatter, 0, kernels.scatter_add,
                     {{id, indices({shape_of(source)[0], 1}, rows), source}, {0, 0}}, plane);
}

/// Gathers one or two slices along the longest axis of a table that is computed for that, often with its sums.
int RandomGraph::pick_few(int id) {
  const DType type = graph.nodes[id].type;
  const Kernels kernels = kernels_of(type);
  Dims shape = shape_of(id);
  const auto axis = static_cast<int>(std::max_element(shape.begin(), shape.end()) - shape.begin());
  id = graph.compute(*kernels.add, {{id, input(type, shape)}}, shape, shape);
  Dims kept = shape;
  kept[random_.below(shape.size())] = 1;
  if (random_.one_in(2) && kept != shape)
    id = graph.compute(*kernels.add, {{id, graph.compute(*kernels.sum, {{id}, {0, 0}}, shape, kept)}}, shape, shape);
  Dims picks = random_.one_in(4) ? shape : Dims(shape.size(), 1);
  const int64_t extent = std::exchange(shape[axis], picks[axis] = random_.between(1, 2));
  return graph.along(Primitive::gather, axis, kernels.gather, {{id, widened(indices(picks, extent), extent)}, {0, 0}},
                     shape);
}

/// Gathers a few taps for each result along an axis, at places that mostly rise, and often sums them with weights.
int RandomGraph::resample(int id) {
  const DType type = graph.nodes[id].type;
  Dims shape = shape_of(id);
  if (shape.empty() || product(shape) == 0) return id;
  shape.insert(0, 1);
  id = graph.reshape(id, shape);
  const int axis = 1 + random_.below(shape.size() - 1);
  const int64_t extent = shape[axis];
  Dims table = shape;
  for (int64_t& other : table) other = random_.one_in(6) ? other : 1;
  shape[0] = table[0] = random_.between(1, 5);
  shape[axis] = table[axis] = random_.between(1, 2 * extent);

  const int places = indices(table, extent);
  const Node list = graph.nodes[places];
  auto* const data = reinterpret_cast<int64_t*>(graph.buffers[list.slot]);
  if (const int64_t step = list.strides[axis]; step > 0 && !random_.one_in(4)) {
    for (int64_t at = 0; at < reach("", table, list.strides).end; ++at)
      data[at] = std::min(at / step % table[axis] * extent / table[axis] + data[at] % 3, extent - 1);
  }
  const int taps =
      graph.along(Primitive::gather, axis, kernels_of(type).gather, {{id, widened(places, extent)}, {0, 0}}, shape);
  if (size_of(type) < 4 || random_.one_in(4)) return taps;
  Dims kept = shape;
  kept[0] = 1;
  const Kernels kernels = kernels_of(type);
  const int sums = random_.one_in(4)
                       ? graph.compute(*kernels.sum, {{taps}, {0, 0}}, shape, kept)
                       : graph.compute(*kernels.sum_of_products, {{taps, input(type, table)}, {0, 0}}, shape, kept);
  return graph.reshape(sums, kept.from(1));
}

/// Gives the elements an offset or an extreme size, and takes their spread over some axes, often those of windows.
int RandomGraph::spread(int id) {
  const DType type = graph.nodes[id].type;
  const Kernels kernels = kernels_of(type);
  const bool single = type == DType::float32;
  const std::array<std::pair<double, double>, 5> changes{
      {{0.3, 0}, {single ? 0.003 : 0.3, single ? 2e4 : 1e15}, {1e-30, 0}, {1e27, -1e28}, {0, 101.3}}};
  const auto [scale, offset] = changes[random_.below(changes.size())];
  const Dims plane = shape_of(id);
  id = graph.compute(*kernels.scale_and_shift, {{id}, {kernels.word_of(scale), kernels.word_of(offset)}}, plane, plane);
  if (const int windows = unfold(id); product(shape_of(windows)) <= 4 * most_elements && !random_.one_in(3))
    id = windows;

  Dims kept = shape_of(id);
  if (product(kept) == 0) return id;
  const bool only_taps = kept.size() > plane.size() && !random_.one_in(4);
  for (int axis = 0; axis < kept.size(); ++axis) {
    if (axis >= plane.size() || (!only_taps && random_.one_in(2))) kept[axis] = 1;
  }
  spread_ = {id, random_.one_in(4)};
  return single ? add_spread<float>(graph, id, kept, spread_->is_norm)
                : add_spread<double>(graph, id, kept, spread_->is_norm);
}

/// As many of a node's elements as `shape` holds, each brought below 11.
int RandomGraph::small_numbers(int id, const Dims& shape) {
  const Kernels kernels = kernels_of(graph.nodes[id].type);
  if (const int64_t size = product(shape_of(id)); size > product(shape))
    id = graph.restride(graph.reshape(id, Dims{size}), movement::narrow(Dims{size}, 0, 0, product(shape)));
  return graph.compute(*kernels.remainder, {{graph.reshape(id, shape)}, {kernels.word_of(11)}}, shape, shape);
}

/// Takes the rows of a node as queries.
int RandomGraph::attend(int id) {
  const DType type = graph.nodes[id].type;
  const Dims shape = shape_of(id);
  const int64_t width = std::min<int64_t>(shape.back(), 20);
  const int64_t batch = shape.size() > 2 ? std::min<int64_t>(shape[0], 3) : 1;
  const int64_t rows = std::min<int64_t>(product(shape) / batch / width, 60);
  const int64_t length = random_.between(1, 64);
  const auto heads = [&](int64_t height, int64_t columns) {
    const Dims own{random_.one_in(3) ? 1 : batch, height, columns};
    return small_numbers(input(type, own), own);
  };
  const std::array nodes{small_numbers(id, {batch, rows, width}), heads(width, length),
                         heads(length, random_.between(1, 20))};
  const Range band{-random_.below(20), random_.between(1, 64)};
  return type == DType::float32 ? add_attention<float>(graph, nodes, band) : add_attention<double>(graph, nodes, band);
}

/// The products of a node's rows with windows of other rows, and with those as weights the sums of such windows.
int RandomGraph::bands(int id) {
  const DType type = graph.nodes[id].type;
  const int64_t width = std::min<int64_t>(shape_of(id).back(), 20);
  const int64_t rows = std::min<int64_t>(product(shape_of(id)) / width, 40);
  const int64_t taps = random_.between(1, 24);
  const auto products = [&](int factor, int64_t columns, const Dims& kept) {
    const Dims shape{rows + taps - 1, columns};
    const int windows =
        graph.restride(small_numbers(input(type, shape), shape), movement::unfold(shape, 0, taps, 1, 1));
    return graph.compute(*kernels_of(type).sum_of_products, {{factor, windows}, {0, 0}}, shape_of(windows), kept);
  };
  const int scores = products(small_numbers(id, {rows, width, 1}), width, {rows, 1, taps});
  const int64_t columns = random_.between(1, 70);
  return products(scores, columns, {rows, columns, 1});
}

void RandomGraph::output(int id) {
  const Dims strides = random_strides(shape_of(id));
  graph.store(id, allocate(graph.nodes[id].type, shape_of(id), strides), strides);
}

void RandomGraph::slice_outputs() {
  if (spread_) return;
  for (const Output& whole : std::exchange(graph.outputs, {})) {
    for (int slices = random_.one_in(4) ? 2 : 1; slices > 0; --slices) {
      int id = whole.node;
      for (int axis = shape_of(id).size() - 1; axis >= 0; --axis) {
        const int64_t extent = shape_of(id)[axis];
        if (extent < 2 || random_.one_in(3)) continue;
        const int64_t count = random_.between(1, extent / 2);
        id = graph.restride(id, movement::narrow(shape_of(id), axis, random_.between(0, extent - count), count));
      }
      output(id);
    }
  }
}

}  // namespace test
