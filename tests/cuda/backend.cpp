// The CUDA back end. The suite "device" runs on the emulator and on a real GPU, "hardware" is too large for the
// emulator, and "toolkit" needs only NVRTC.
#include <cuda_runtime_api.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <pleat/cuda/pipeline.hpp>
#include <pleat/cuda/runtime/disk_cache.hpp>
#include <pleat/interop/dlpack.hpp>
#include <thread>

#include "../../bench/layers.hpp"
#include "kernels.hpp"
#include "support/random_graph.hpp"
#include "support/rewrites.hpp"

using namespace test;
namespace fs = std::filesystem;

namespace {

/// Gives each layer to `visit`: its name, how many launches it may take, and its expression.
/// `make(small, large)` gives an input of one of the two shapes.
void for_each_layer(const auto& make, const auto& visit) {
  const auto f = [&](const auto& small, const auto& large) { return make(0.0F, small, large); };
  const auto same = [&](auto... extents) { return f(Shape{extents...}, Shape{extents...}); };
  const auto show = [&](const char* name, const auto& layer, int launches = 1) {
    visit(name, launches, detail::sealed(layer));
  };
  const auto deep = f(Shape{1, 3, 16, 24}, Shape{128, 64, 112, 112});
  const auto wide = f(Shape{1, 3, 24, 32}, Shape{64, 3, 512, 512});
  const auto channels = [&](auto... rest) { return f(Shape{3, rest...}, Shape{64, rest...}); };
  const auto heads = [&](int seed) {
    return f(Shape{1, 6, 4, 8 + seed}, Shape{128, 32, 56, 56}).narrow(3, 0, make.large ? 56 : 8).contiguous();
  };
  show("max_pool", layers::max_pool(deep));
  show("avg_pool", layers::avg_pool(deep));
  show("patchify",
       layers::patchify(make(uint8_t{}, Shape{1, 224, 224, 3}, Shape{1024, 224, 224, 3}), same(3), same(3)));
  show("im2col", layers::im2col(wide));
  show("block_match", layers::block_match(f(Shape{1, 3, 100, 100}, Shape{1, 3, 4096, 4096}), same(1, 3, 5, 5)), 2);
  show("rolling_zscore", layers::rolling_zscore(f(Shape{300}, Shape{32'000'000})));
  show("local_norm", layers::local_norm(wide));
  show("overlap_add", layers::overlap_add(wide), 2);
  show("depthwise", layers::depthwise(deep, channels(1, 3, 3), channels()));
  show("bilateral", layers::bilateral(f(Shape{1, 1, 9, 20}, Shape{32, 1, 1024, 1024}), same(5, 5)));
  show("local_attention", layers::local_attention(heads(0), heads(1), heads(2)));
  show("masked_softmax", layers::masked_softmax(f(Shape{2, 5, 200}, Shape{128, 1024, 1024}),
                                                make(false, Shape{5, 200}, Shape{1024, 1024})));
  show("broadcast_chain",
       layers::broadcast_chain(deep, f(deep.shape(), deep.shape()), channels(1, 1), channels(1, 1), channels(1, 1)));
  show("to_channels_last", layers::to_channels_last(f(Shape{2, 8, 6, 12}, deep.shape())));
  show("conv3x3", layers::conv3x3(f(Shape{2, 3, 6, 12}, Shape{128, 64, 56, 56}),
                                  f(Shape{40, 3, 3, 3}, Shape{64, 64, 3, 3}), f(Shape{40}, Shape{64})));
  show("patch_embed", layers::patch_embed(f(Shape{2, 1, 32, 48}, Shape{128, 3, 224, 224}),
                                          f(Shape{20, 1, 16, 16}, Shape{768, 3, 16, 16}), f(Shape{20}, Shape{768})));
}

/// Inputs from 1/8 up. Without `filled` they have only an address of their own, and must not be read.
struct Inputs {
  bool large;
  bool filled;
  Device device;

  template <class T, int Rank>
  Tensor<T, Rank> operator()(T /*type*/, const Shape<Rank>& small_shape, const Shape<Rank>& large_shape) const {
    const Shape<Rank> shape = large ? large_shape : small_shape;
    if (!filled) return borrow(reinterpret_cast<T*>(unused += 4096), shape);
    const Tensor<T, Rank> values = sample<T>(shape);
    if constexpr (std::is_same_v<T, float>) {
      std::for_each(values.data(), values.data() + values.numel(), [](float& x) { x = std::abs(x) / 4 + 0.125F; });
    }
    return values.to(device);
  }

  mutable uintptr_t unused = 0;
};

void check_layers(bool large) {
  const Inputs on_gpu{large, true, gpu()};
  std::map<std::string, std::vector<float>> expected;
  const auto floats = [](const auto& layer) { return cast<float>(layer).to_vector(); };
  for_each_layer(Inputs{large, true, cpu},
                 [&](const char* name, int /*launches*/, const auto& layer) { expected[name] = floats(layer); });
  for_each_layer(on_gpu, [&](const std::string& name, int /*launches*/, const auto& layer) {
    INFO(name, ": ", explain(layer));
    const auto values = layer.eval();
    CHECK(from_vector(floats(values.to(cpu))).allclose(from_vector(expected.at(name)), 1e-4, 1e-4));
    CHECK(values.to(cpu).equal(layer.to(cpu)));
  });
}

void check_graphs(uint64_t first_seed, uint64_t count, bool tiny, const char* left_out = "") {
  count = setting("PLEAT_GRAPHS", count);
  first_seed += setting("PLEAT_FIRST_GRAPH", 0);
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    RandomGraph graph(seed);
    Random random(~seed);
    const UnderTarget under([&](GpuTarget& target) {
      target.left_out = left_out;
      if (!tiny) return;
      target.full_threads = int64_t{1} << random.between(0, 7);
      target.serial_rounds = random.between(1, 8);
      target.chunk_rounds = random.between(2, 16);
      target.unrolled_taps = random.between(1, 16);
      target.launch_cost = random.one_in(2) ? 0 : 1e7;
      target.least_gain = random.one_in(3) ? 0.9 : 1.08;
      target.gemm_extent = target.tiled_gemm_extent = random.between(2, 4);
      target.sorted_in_block = int64_t{1} << random.between(1, 5);
      target.narrow_indices = random.one_in(4) ? 0 : 1 << 30;
      target.histogram_bins = random.between(0, 16);
      target.whole_aggregate_taps = target.whole_fold_taps = 2;
    });
    INFO("seed ", seed, ": ", detail::Devices::backend(gpu()).explain(graph.graph));
    run_on_gpu(graph.graph);
    CHECK_EQ(graph.difference(), "");
  }
}

}  // namespace

TEST_CASE("the rewrites that only a GPU runs" * doctest::test_suite("toolkit")) {
  const auto after = [](const detail::Rewrite& rewrite, const auto& x) {
    return stages_after({rewrite}, detail::rehearsal("test", x), GpuTarget());
  };
  CHECK_EQ(after({"fill_gpu", detail::gpu::fill_gpu}, empty(1'000'000).sum()), R"(
s1[64] = sum(s0[r0]) over [1000000]
s2[] = sum(s1[r0]) over [64]
s3[] = copy(s2[])
)");
  const Tensor square = empty(4000, 4000);
  CHECK_EQ(after({"pack_operands", detail::gpu::pack_operands}, (square - square.diagonal()).amax(1)), R"(
s1[4000] = copy(s0[4001*i0])
s2[4000] = amax(sub(s0[4000*i0+r0], s1[r0])) over [4000]
s3[4000] = copy(s2[i0])
)");
}

TEST_SUITE_BEGIN("device");

TEST_CASE("random graphs agree with the plain evaluator on the GPU") { check_graphs(0, 20, false); }

TEST_CASE("random graphs agree with the plain evaluator under a tiny target") { check_graphs(1'000'000, 60, true); }

TEST_CASE("random graphs agree with the plain evaluator with any one rewrite left out") {
  uint64_t seed = 2'000'000;
  for (const detail::Rewrite& rewrite : detail::gpu::gpu_rewrites) {
    INFO("without ", std::string(rewrite.name));
    check_graphs(seed += 100'000, 6, true, rewrite.name);
  }
}

TEST_CASE("the layers agree with the CPU, and repeat bit for bit") {
  const UnderTarget under(shrink);
  check_layers(false);
}

TEST_CASE("each kind of kernel agrees with the CPU") {
  const UnderTarget under([](GpuTarget& target) {
    target.full_threads = 512;
    target.serial_rounds = target.chunk_rounds = 8;
    target.sorted_in_block = 64;
  });
  const auto rows = [](const auto& x) { return x.sum(1); };
  const auto softmax = [](const auto& x) { return x.softmax(1); };
  const auto running = [](const auto& x) { return x.cumsum(1); };
  const auto product = [](const auto& a, const auto& b) { return matmul(a, b); };
  const auto twice = [](const auto& x) { return x * 2; };
  check_schedule("run together", twice, sample(701, 3));
  check_schedule("load_ragged", twice, sample(701, 3));
  check_schedule(
      "in blocks", [](const auto& x) { return x.t(); }, sample(256, 128));
  check_schedule("shuffle", softmax, sample(37, 10));
  check_schedule("across_warps", softmax, sample(5, 1500));
  check_schedule("pleat_kernel_1", rows, sample(1, 40'001));
  check_schedule(
      "pleat_kernel_1", [](const auto& x) { return x.sum(0); }, sample(100, 64));
  check_schedule(
      "    for (", [](const auto& x) { return x.sum(0); }, sample(21, 4800));
  check_schedule(
      "if (ok",
      [](const auto& x) {
        return cat(std::tuple{x, -x}, 1);
      },
      sample(40, 12));
  check_schedule("scan_pieces<32", running, sample(2, 1000));
  check_schedule("scan_pieces<1", running, sample(1, 50, 9));
  check_schedule(
      "move_by_digit", [](const auto& x) { return x.kthvalue(70, 1).values; }, sample(3, 150));
  check_schedule(
      "select<", [](const auto& x) { return x.median(1); }, sample(3, 150));
  const auto lazy_product = [](const auto& a, const auto& b) { return matmul(-a, b).relu(); };
  check_schedule("64, 128", lazy_product, sample(60, 24), sample(24, 250));
  check_schedule("32, 128, 2", lazy_product, sample(20, 24), sample(24, 1000));
  check_schedule("TensorCore<Half, 32, 128", lazy_product, sample<Half>(20, 40), sample<Half>(40, 1000));
  check_schedule("TensorCore<Half, 128, 64", lazy_product, sample<Half>(500, 40), sample<Half>(40, 20));
  check_schedule("128, 64", lazy_product, sample(2, 250, 19), sample(19, 62));
  check_schedule("TensorCore<Half, 64, 128", lazy_product, sample<Half>(60, 40), sample<Half>(40, 250));
  check_schedule(
      "TensorCore<BFloat16, 128, 128", [](const auto& a, const auto& b) { return matmul(-a.t(), b.t()); },
      sample<BFloat16>(36, 124), sample<BFloat16>(248, 36));
  check_schedule("pleat_kernel_1", product, sample<int64_t>(17, 300), sample<int64_t>(300, 18));
  const auto labels = sample<uint8_t>(700);
  CHECK_VALUES(labels.to(gpu()).bincount(), labels.bincount());
}

TEST_CASE("cuBLASLt multiplies stored matrices, in any order in memory") {
  const auto product = [](const auto& a, const auto& b) { return matmul(a, b); };
  const auto transposed = [](const auto& a, const auto& b) {
    return matmul(a.transpose(1, 2), b.narrow(2, 4, 20).transpose(1, 2));
  };
  check_schedule("cuBLASLt", product, sample(3, 18, 20), sample(20, 24));
  check_schedule("cuBLASLt", product, sample<Half>(3, 18, 20), sample<Half>(3, 20, 24));
  check_schedule("cuBLASLt", product, sample<double>(18, 20), sample<double>(20, 17));
  check_schedule("cuBLASLt", product, sample(18, 21), sample(21, 17));
  check_schedule("cuBLASLt", transposed, sample(2, 20, 16), sample(2, 28, 32));
  check_schedule(
      "cuBLASLt", [](const auto& a, const auto& b) { return matmul(a, b.t()).relu(); }, sample(16, 128),
      sample(20, 128));
}

TEST_CASE_TEMPLATE("temporaries keep all their precision, in 16 bits or in 32", T, Half, BFloat16) {
  const UnderTarget under([](GpuTarget& target) { target.launch_cost = target.byte_cost = 0; });
  // All sums are exact in `float`, and have more digits than `T`.
  const auto x = (sample<T>(16, 128) * 37).eval();
  const auto weight = sample<T>(24, 128);
  const auto check = [&](int64_t element_bytes, const auto& layer, const auto& weights) {
    const auto there = layer(x.to(gpu()), weights.to(gpu()));
    CHECK(has(there, "cuBLASLt"));
    CHECK_EQ(explain(there).temporary_bytes, (16 * 128 + 16 * 24) * element_bytes);
    CHECK(there.to(cpu).equal(layer(x, weights)));
  };
  check(
      2, [](const auto& a, const auto& b) { return nn::linear(a * 0.75, b).relu(); }, weight);
  check(
      4, [](const auto& a, const auto& b) { return nn::linear(cast<float>(a) * 0.75, b).relu(); },
      cast<float>(weight).eval());
}

TEST_CASE("the border of a temporary that is stored in 16 bits is not rounded") {
  const UnderTarget under([](GpuTarget& target) { target.launch_cost = target.byte_cost = 0; });
  const auto peaks = [](const auto& x) {
    return nn::pad(cast<float>(x.sin().exp()), {32, 32}, 1e6F).unfold(1, 64, 1).amax(2);
  };
  const Tensor x = sample<Half>(4, 128);
  CHECK_EQ(peaks(x.to(gpu())).amax().item(), 1e6F);
  CHECK_EQ(explain(peaks(x.to(gpu()))).temporary_bytes, x.numel() * 2);
}

TEST_CASE("what is stored for the sake of a later stage keeps its values") {
  const UnderTarget under([](GpuTarget& target) { target.launch_cost = target.byte_cost = target.cycles.serial = 0; });
  // For cuBLASLt, in another order of its axes.
  const auto project = [](const auto& x, const auto& weight) {
    return nn::linear((x + 1).transpose(1, 2).flatten(2_c), weight);
  };
  check_kernel("cuBLASLt", project, sample(2, 4, 9, 32), sample(20, 128));
  // For another kernel. The sum over an axis of one element is a map with the formula of a reduction.
  check_kernel(
      "pleat_kernel_1", [](const auto& x) { return x.sum(1).softmax(0); }, sample(100'000, 1));
  // For more threads.
  check_kernel(
      "pleat_kernel_1", [](const auto& x) { return x.amax(1).sum(1).sum(); }, sample(40, 30, 1));
}

TEST_CASE("temporaries of any size and type take over the memory of those that are no longer read") {
  const auto steps = [](const auto& x) {
    const auto kept = materialize(x * 2);
    const auto flags = materialize(materialize(kept.flip(0) + 1).flip(1) > 0);
    const auto wide = materialize(cast<double>(flags.flip(0)) + x);
    return materialize(cast<float>(wide.flip(1))).flip(0) + kept;
  };
  const Tensor x = sample(40, 50);
  check_kernel("pleat_kernel_5", steps, x);
  CHECK_EQ(explain(steps(x.to(gpu()))).temporary_bytes, x.numel() * (4 + 8 + 4));
}

TEST_CASE("a division by a constant is rounded as any other") {
  Random random(0);
  const auto x = empty(2000);
  for (int i = 0; i < x.numel(); ++i)
    x.at(i) = std::ldexp(static_cast<float>(random.between(-(1 << 24), 1 << 24)), random.below(160) - 80);
  x(Slice{0, 5}) = tensor({0.0F, -0.0F, inf, -inf, 3e38F});
  for (const float divisor : {3.0F, 255.0F, 0.1F, 1.9999999F, 5.656854F, 8.0F, 0.25F, 0x1p59F, -7.0F, 1e-40F}) {
    const std::vector<float> quotients = (x.to(gpu()) / divisor).to_vector();
    int wrong = 0;
    for (int i = 0; i < x.numel(); ++i)
      wrong += detail::to_word(quotients[i]) != detail::to_word(x.at(i) / divisor) ? 1 : 0;
    CHECK_EQ(wrong, 0);
  }
}

TEST_CASE("a window's squares are added in float, unless they leave its range") {
  const Tensor pattern = sample(12, 20);
  for (const float scale : {1.0F, 0.0F, 1e-30F, 1e-17F, 1e19F, 1e30F}) {
    // Only the left half is scaled, so that neighbouring threads take different branches.
    const Tensor x = pattern.clone();
    x.narrow(1, 0, 10) *= scale;
    const auto check = [&](const auto& spread) {
      INFO("scaled by ", scale);
      CHECK(has(spread(x), "sum_of_squares"));
      CHECK(cast<double>(spread(x.to(gpu())).to(cpu)).allclose(spread(cast<double>(x)), 1e-5, 0));
    };
    check([](const auto& y) { return y.unfold(1, 6, 1).std(-1); });
    check([](const auto& y) { return y.unfold(0, 7, 1).unfold(1, 7, 1).std(-2, -1); });
  }
}

TEST_CASE("a column that all rows read is packed first") {
  const UnderTarget under([](GpuTarget& target) { target.launch_cost = 0; });
  check_schedule(
      "pleat_kernel_1", [](const auto& x) { return (x - x.diagonal()).amax(1); }, sample(70, 70));
  check_schedule(
      "pleat_kernel_1", [](const auto& x) { return x * x.select(1, 3); }, sample(70, 70));
}

TEST_CASE("narrow types, also where they are not aligned") {
  const UnderTarget under(shrink);
  const Tensor halves = arange<Half>(10).to(gpu());
  CHECK_VALUES(halves(Slice{1, 9}) * 2, arange<Half>(2, 18, 2));
  const auto x = sample<BFloat16>(40, 16);
  CHECK_VALUES((x.to(gpu()) / 3).softmax(1), (x / 3).softmax(1));
  CHECK_VALUES(cast<float>(tensor<int8_t>({1, 2}).to(gpu())) + 0.5, tensor({1.5F, 2.5F}));
  CHECK_VALUES(cast<float>(tensor<int32_t>({1, 2}).to(gpu())) + 0.5, tensor({1.5F, 2.5F}));
}

TEST_CASE("the first of equal maxima wins, and NaN beats them, across blocks") {
  const Tensor x = zeros(100'000).to(gpu());
  x(Slice{3, 70'001, 69'997}) = 7;
  CHECK_EQ(x.argmax().item(), 3);
  CHECK_EQ(tensor({1.0F, test::nan, 9.0F, test::nan}).to(gpu()).argmax().item(), 1);
}

TEST_CASE("an extent past 65535, and offsets past 2^31") {
  const Tensor rows = tensor({1.0F, 2.0F, 3.0F}).expand(70'000, 1, 3).to(gpu());
  CHECK(nn::pad(rows, {1, 1}, PadMode::reflect)
            .to(cpu)
            .equal(tensor({2.0F, 1.0F, 2.0F, 3.0F, 2.0F}).expand(70'000, 1, 5)));

  const auto far = empty<uint8_t>(5, (1 << 29) + 16, gpu()).narrow(1, 3, 2);
  far.copy_(arange(10).reshape(5, 2));
  CHECK_VALUES(far.sum(1), tensor<int64_t>({1, 5, 9, 13, 17}));
}

TEST_CASE("writes in place, and through memory that the caller owns") {
  const auto owner = tensor({{2.0F, 5.0F, 9.0F}, {1.0F, 4.0F, 6.0F}}).to(gpu());
  const auto a = borrow(owner.data(), {2, 3}, gpu());
  a -= a.narrow(1, 0, 1);
  a *= 2;
  CHECK_VALUES(owner, tensor({{0.0F, 6.0F, 14.0F}, {0.0F, 6.0F, 10.0F}}));
  CHECK_VALUES(borrow(owner.data() + 5, {3}, {-2}, gpu()), tensor({10.0F, 0.0F, 6.0F}));
}

TEST_CASE("a tensor goes out and comes back through DLPack") {
  const auto x = sample(3, 4).to(gpu());
  const auto back = from_dlpack<float, 2>(to_dlpack(x));
  CHECK_EQ(back.data(), x.data());
  CHECK_EQ(back.device(), gpu());
}

TEST_CASE("a lambda's captures and an expression's scalars are parameters") {
  const auto x = tensor({1.0F, 2.0F, 3.0F}).to(gpu());
  const auto polynomial = [&](float scale, int degree) {
    return map(
               [=](auto v) {
                 for (int i = 1; i < degree; ++i) v = v * v;
                 return v * scale;
               },
               x) +
           scale;
  };
  const FreshCache cache;
  for (const float scale : {2.0F, 3.0F, -1.0F}) CHECK_VALUES(polynomial(scale, 1), tensor({2.0F, 3.0F, 4.0F}) * scale);
  CHECK_EQ(cache.compiled(), 1);
  CHECK_VALUES(polynomial(2, 2), tensor({4.0F, 10.0F, 20.0F}));
  CHECK_EQ(reduce(x, 0, [](auto a, auto b) { return sqrt(a * a + b * b); }).item(), doctest::Approx(std::sqrt(14)));

  // The first kernel computes the product once.
  for (const float other : {2.0F, 3.0F})
    CHECK_VALUES((x * 2).flip(0).flip(0) - x * other, tensor({1.0F, 2.0F, 3.0F}) * (2 - other));
}

TEST_CASE("each failure names its cause, and the GPU stays usable") {
  const auto x = tensor<int64_t>({4, 0, 7}).to(gpu());
  CHECK_FAILS(DeviceError, "add: the operands are on cuda:0 and cpu; move one with to()", x + x.to(cpu));
  CHECK_FAILS(DeviceError, "out of memory: cannot allocate 1125899906842624 bytes on cuda:0: out of memory",
              empty<uint8_t>(int64_t{1} << 50, gpu()));
  CHECK_FAILS(DeviceError, text("cuda_device: there is no GPU 99 among ", cuda_device_count()), cuda_device(99));
  CHECK_FAILS(DeviceError,
              "a function with concrete parameter types runs only on the CPU; for CUDA, write a generic lambda",
              map([](int64_t v) { return v; }, x).eval());
  CHECK_FAILS(Error, "integer division by zero", (x % x).to_vector());
  CHECK_FAILS(IndexError, "index_select: index 7 is out of range for an extent of 5",
              arange(5).index_select(0, x).to_vector());
  CHECK_EQ(x.sum().item(), 11);

  // A tile that sticks out divides by what lies beyond, which is nobody's fault.
  const UnderTarget under(shrink);
  const Tensor odd = ones<int32_t>(33).to(gpu());
  CHECK_EQ((odd % odd).sum().item(), 0);
}

TEST_CASE("an index is at fault if it is read, even where it makes no difference") {
  const Tensor table = arange(8).to(gpu());
  const Tensor padded = where(arange(256) < 101, 3, -1).to(gpu());
  CHECK_EQ(table.index_select(0, padded).narrow(0, 0, 101).sum().item(), 303);
  CHECK_FAILS(IndexError, "index_select: index 3 is out of range for an extent of 1",
              table.narrow(0, 0, 1).index_select(0, padded.narrow(0, 0, 5)).to_vector());
}

TEST_CASE("threads that have different indices from a join do not share a reduction") {
  const Tensor rows = arange(8).unsqueeze(1).expand(8, 64).to(gpu());
  const Tensor some = (arange(40) % 8).to(gpu());
  const auto indices = cat(std::tuple{some, zeros<int64_t>(24)}, 0);
  CHECK(rows.sum(1).index_select(0, indices).equal(indices * 64));
}

TEST_CASE("work is ordered on its stream, and between streams and GPUs") {
  const OwnStream stream;
  const Device last = cuda_device(cuda_device_count() - 1);
  const auto x = empty(1000, stream.device);
  for (int round = 1; round <= 10; ++round) {
    x.fill_(round);
    const auto moved = (x * 2).to(last);
    x.fill_(-1);
    CHECK_EQ(moved.sum().item(), 2000 * round);
  }
  CHECK_THROWS_AS(x + x.to(gpu()), DeviceError);
}

TEST_CASE("a warm evaluation does not wait, and can be captured in a CUDA graph") {
  const OwnStream stream;
  const auto x = empty(200'000, stream.device);
  const auto y = empty(200'000, stream.device);
  const auto centred = x - x.mean();
  REQUIRE_GT(explain(centred).temporary_bytes, 0);
  x.fill_(0);
  y.copy_(centred);

  auto dropped = empty(10, stream.device);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  REQUIRE_EQ(cudaStreamBeginCapture(stream.handle, cudaStreamCaptureModeGlobal), cudaSuccess);
  y.copy_(centred);
  dropped = y;
  REQUIRE_EQ(cudaStreamEndCapture(stream.handle, &graph), cudaSuccess);
  REQUIRE_EQ(cudaGraphInstantiate(&ready, graph, 0), cudaSuccess);
  x(0) = 200'000;
  CHECK_EQ(y(1).item(), 0);
  CHECK_EQ(cudaGraphLaunch(ready, stream.handle), cudaSuccess);
  CHECK_EQ(y(1).item(), -1);
  cudaGraphExecDestroy(ready);
  cudaGraphDestroy(graph);
}

TEST_CASE("200 batch sizes compile a handful of kernels") {
  const auto all = sample(200, 2, 6, 8);
  const auto there = all.to(gpu());
  const UnderTarget under([](GpuTarget& target) { target.full_threads = 1024; });
  const FreshCache cache;
  for (int batch = 1; batch <= 200; ++batch) {
    CHECK(layers::max_pool(there.narrow(0, 0, batch)).to(cpu).equal(layers::max_pool(all.narrow(0, 0, batch))));
  }
  CHECK_LE(cache.compiled(), 6);
}

TEST_CASE("the cache is filled ahead of time, shared by threads, bounded, and survives damage") {
  const auto x = sample(7, 3);
  const auto there = x.to(gpu());
  const auto layer = [](const auto& input) { return input.tanh().amin(0); };
  const FreshCache cache;
  // New threads have no plans, and so hold no kernels in memory.
  const auto evaluate_anew = [&](const fs::path& folder, int threads = 1) {
    set_cuda_cache({.folder = folder, .kernels_in_memory = 0});
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int i = 0; i < threads; ++i) workers.emplace_back([&] { CHECK_VALUES(layer(there), layer(x)); });
  };
  int major = 0;
  int minor = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0);
  cuda_precompile(10 * major + minor, layer(x));
  evaluate_anew(cache.folder, 4);
  CHECK_EQ(cache.compiled(), 1);

  const fs::path file = *fs::directory_iterator(cache.folder);
  std::fstream(file).seekp(-100, std::ios::end) << "damage";
  evaluate_anew(cache.folder);
  evaluate_anew(cache.folder);
  CHECK_EQ(cache.compiled(), 2);

  // Nothing can be made under a file.
  evaluate_anew(file / "folder");
  CHECK_EQ(cache.compiled(), 3);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("hardware");

TEST_CASE("the layers agree with the CPU at full size") { check_layers(true); }

TEST_CASE("2^24 ones are filled and summed in order, 100 times") {
  const OwnStream stream;
  for (int round = 0; round < 100; ++round) CHECK_EQ(empty(1 << 24, stream.device).fill_(1).sum().item(), 16'777'216);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("toolkit");

TEST_CASE("each layer is one launch with no temporary, and NVRTC compiles it") {
  const FreshCache cache;
  int kernels = 0;
  for_each_layer(Inputs{true, false, cpu}, [&](const std::string& name, int launches, const auto& layer) {
    const Plan plan = cuda_explain(layer);
    INFO(name, ": ", plan);
    CHECK_LE(plan.passes, launches);
    CHECK_LE(plan.temporary_bytes, launches == 1 ? 0 : 16 << 10);
    for (const int architecture : {80, 90}) cuda_precompile(architecture, layer);
    kernels += 2 * plan.passes;
    if (const char* folder = std::getenv("PLEAT_SOURCES"))
      std::ofstream(fs::path(folder) / (name + ".cu")) << cuda_source(layer);
  });
  CHECK_EQ(cache.compiled(), kernels);
}

TEST_CASE("NVRTC compiles the routines and the prelude") {
  const FreshCache cache;
  const auto x = empty<Half>(3, 1500);
  const auto index = empty<int64_t>(1500);
  const auto all = std::tuple{x.cumsum(1),
                              x.median(1),
                              x.kthvalue(9, 1).indices,
                              x.nanvar(1),
                              x.cumsum(0),
                              cast<BFloat16>(x.index_select(1, index % index.flip(0))).pow(x),
                              cast<double>(x).sin().amax(1)};
  std::apply([](const auto&... parts) { cuda_precompile(75, parts...); }, all);
  CHECK_GE(cache.compiled(), 8);
}

TEST_CASE("an architecture that is newer than NVRTC gets PTX") {
  const FreshCache cache;
  cuda_precompile(990, cast<int32_t>(empty(3)) + cast<int64_t>(empty<double>(3)));
  std::ostringstream kernel;
  kernel << std::ifstream(fs::directory_iterator(cache.folder)->path()).rdbuf();
  CHECK_NE(kernel.str().find(".visible .entry pleat_kernel("), std::string::npos);
}

TEST_CASE("a nested reduction is not repeated, and a chain of windows does not explode") {
  const auto x = empty(1 << 20);
  CHECK_GT(cuda_explain(x - x.mean()).temporary_bytes, 0);
  Lazy chain = x;
  for (int i = 0; i < 20; ++i) chain = chain.unfold(0, 3, 1).mean(1);
  CHECK_LE(cuda_explain(chain).passes, 10);
  CHECK_LE(cuda_source(chain).size(), 400'000);
}

TEST_CASE("materialize stores its operand, also where that is a reduction in parts") {
  const auto x = empty(4, 1 << 20);
  CHECK_EQ(cuda_explain(materialize(x + 1) * 2).temporary_bytes, x.numel() * 4);
  CHECK_EQ(cuda_explain(materialize(x.sum(1)) * 2).passes, cuda_explain(x.sum(1) * 2).passes + 1);
}

TEST_CASE("a failed compile, and a missing GPU, are errors with their cause") {
  const FreshCache cache;
  CHECK(message_of<DeviceError>([] {
          cuda_precompile(1, zeros(3));
        }).starts_with("CUDA: cannot compile a kernel with --gpu-architecture=sm_1: "));
  if (!cuda_available())
    CHECK(message_of<DeviceError>([] { cuda_device(0); }).starts_with("CUDA: cannot find a GPU: "));
  CHECK_EQ(ones(3).sum().item(), 3);
}

TEST_CASE("the cache on disk drops its oldest kernels, and nothing else") {
  const FreshCache fresh;
  const detail::gpu::DiskCache cache{fresh.folder, 2500};
  const std::string value(1000, 'x');
  cache.store("a", value);
  std::ofstream(fresh.folder / "notes.txt") << value << value << value;
  for (const fs::path& file : fs::directory_iterator(fresh.folder))
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  cache.store("b", value);
  cache.store("c", value);
  CHECK_FALSE(cache.find("a"));
  CHECK(cache.find("b") == value);
  CHECK(fs::exists(fresh.folder / "notes.txt"));
}

TEST_SUITE_END();
