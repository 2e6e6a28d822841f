// The rules of CUDA's runtime: errors, streams, captures, and the life of memory and kernels. The suite "device" runs
// on the emulator and on a real GPU. So does "alone", whose cases need a new process, and come in this order.
#include <functional>
#include <pleat/cuda/runtime/calls.hpp>
#include <pleat/interop/dlpack.hpp>
#include <set>
#include <thread>

#include "fixtures.hpp"

using namespace test;

namespace {

/// What `work` queues on a stream, as a CUDA graph. It is captured in the global mode, as PyTorch does.
class Captured {
 public:
  Captured(const OwnStream& stream, const auto& work) : stream_(stream.handle) {
    REQUIRE_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
    CHECK_NOTHROW(work());
    cudaGraph_t graph = nullptr;
    REQUIRE_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess);
    REQUIRE_EQ(cudaGraphInstantiate(&ready_, graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
  }
  ~Captured() { cudaGraphExecDestroy(ready_); }

  cudaError_t launch() const { return cudaGraphLaunch(ready_, stream_); }

 private:
  cudaStream_t stream_;
  cudaGraphExec_t ready_ = nullptr;
};

/// A library that offers `x` through DLPack, and calls `taken_back` when the consumer has finished with it.
DLManagedTensor* offer(const Tensor<float, 1>& x, std::function<void()> taken_back) {
  struct Offer {
    DLManagedTensor managed;
    int64_t size;
    std::function<void()> taken_back;
  };
  auto* own = new Offer{{}, x.numel(), std::move(taken_back)};
  own->managed.dl_tensor = {x.data(), {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &own->size, nullptr, 0};
  own->managed.manager_ctx = own;
  own->managed.deleter = [](DLManagedTensor* managed) {
    const std::unique_ptr<Offer> ended(static_cast<Offer*>(managed->manager_ctx));
    ended->taken_back();
  };
  return &own->managed;
}

/// Queues enough passes over `x` that a real GPU is still busy with them when the host has gone on.
Tensor<float, 1> read_slowly(const Tensor<float, 1>& x) {
  const Tensor<float, 1> total = x * 0;
  for (int round = 0; round < 50; ++round) total += x;
  return total;
}

template <class To, class From>
void check_casts(const std::vector<double>& given, const std::vector<int64_t>& expected) {
  const auto there = cast<From>(from_vector(given)).eval().to(gpu());
  const std::vector<To> found = cast<To>(there).to_vector();
  CHECK(std::vector<int64_t>(found.begin(), found.end()) == expected);
}

}  // namespace

TEST_SUITE_BEGIN("device");

TEST_CASE("a bad index or divisor throws from the call that evaluates it") {
  const auto x = tensor<int64_t>({4, 0, 7}).to(gpu());
  const auto lookup = arange(5).index_select(0, x);
  const std::string bad_index = "index_select: index 7 is out of range for an extent of 5";
  CHECK_FAILS(IndexError, bad_index, lookup.eval());
  CHECK_FAILS(IndexError, bad_index, to_dlpack(lookup));
  CHECK_FAILS(Error, "integer division by zero", (x % x).eval());
  CHECK_EQ(x.sum().item(), 11);
}

TEST_CASE("a thread does not get the errors of another on its stream") {
  const auto good = tensor<int64_t>({4, 0, 1}).to(gpu());
  const auto bad = tensor<int64_t>({4, 0, 7}).to(gpu());
  const std::jthread other([&] {
    for (int round = 0; round < 50; ++round) CHECK_THROWS_AS(arange(5).index_select(0, bad).eval(), IndexError);
  });
  for (int round = 0; round < 50; ++round) CHECK_NOTHROW(arange(5).index_select(0, good).to_vector());
}

TEST_CASE("a failed write leaves its destination on the GPU unchanged") {
  const auto index = tensor<int64_t>({1, 0, 3}).to(gpu());
  // The indices of the wider lookup are tried first, and it would be written in place.
  for (const int64_t width : {int64_t{2}, int64_t{1} << 17}) {
    const auto x = full(9.0F, 3, width).to(gpu());
    const auto source = full(2.0F, 3, width).to(gpu());
    CHECK_THROWS_AS(x.copy_(source.index_select(0, index)), IndexError);
    CHECK_THROWS_AS(x.index_add_(0, index, source), IndexError);
    CHECK_THROWS_AS(x.narrow(1, 0, 1).scatter_(0, index.unsqueeze(1), 5), IndexError);
    CHECK_THROWS_AS(x(index) = 5, IndexError);
    CHECK(x.to(cpu).equal(full(9.0F, 3, width)));
  }
  CHECK_FAILS(Error, "integer division by zero", index.copy_(7 % index));
  CHECK_VALUES(index, tensor<int64_t>({1, 0, 3}));
}

// The expected values are those of PyTorch on an x86 CPU.
TEST_CASE("reals become the same integers as on the CPU, although a GPU saturates") {
  const std::vector<double> reals{2.75, -2.75, 300, -1, 3e9, -3e9, 1e19, -1e19, inf, -inf, test::nan};
  const auto check_from = [&]<class Real>(Real /*type*/) {
    constexpr int64_t low = INT32_MIN;
    constexpr int64_t least = INT64_MIN;
    check_casts<int32_t, Real>(reals, {2, -2, 300, -1, low, low, low, low, low, low, low});
    check_casts<int64_t, Real>(reals,
                               {2, -2, 300, -1, 3'000'000'000, -3'000'000'000, least, least, least, least, least});
    check_casts<uint8_t, Real>(reals, {2, 254, 44, 255, 0, 0, 0, 0, 0, 0, 0});
  };
  check_from(0.0F);
  check_from(0.0);
}

TEST_CASE("exported memory is not reused while the consumer's stream reads it") {
  const OwnStream consumer;
  DLManagedTensor* managed = to_dlpack(full(1.0F, 4096).to(gpu()), consumer.handle);
  const auto total = read_slowly(borrow(static_cast<float*>(managed->dl_tensor.data), {4096}, consumer.device));
  managed->deleter(managed);
  CHECK_EQ(empty(4096, gpu()).fill_(-1).sum().item(), -4096);
  CHECK_VALUES(total, full(50.0F, 4096));
}

TEST_CASE("imported memory goes back to its producer only when it has been read") {
  const OwnStream consumer;
  const auto x = full(1.0F, 4096).to(gpu());
  gpu().synchronize();
  const auto total = read_slowly(from_dlpack<float, 1>(offer(x, [&] { x.fill_(-1); }), consumer.handle));
  CHECK_VALUES(x, full(-1.0F, 4096));
  CHECK_VALUES(total, full(50.0F, 4096));
}

TEST_CASE("cuBLASLt's workspace outlives a capture") {
  const OwnStream stream;
  const auto a = sample(16, 2048);
  const auto b = sample(2048, 16);
  const auto product = matmul(a.to(stream.device), b.to(stream.device));
  const Tensor<float, 2> result = product;
  REQUIRE_NE(explain(product).loops.find("cuBLASLt"), std::string::npos);
  result.fill_(0);
  const Captured graph(stream, [&] { result.copy_(product); });
  CHECK_EQ(graph.launch(), cudaSuccess);
  CHECK_VALUES(result, matmul(a, b));
}

TEST_CASE("memory that has been exported does not pile up") {
  const auto x = empty(4, gpu());
  int outstanding = 0;
  for (int round = 0; round < 1000; ++round) {
    ++outstanding;
    DLManagedTensor* managed = to_dlpack(from_dlpack<float, 1>(offer(x, [&] { --outstanding; })));
    managed->deleter(managed);
  }
  CHECK_GT(outstanding, 0);
  CHECK_LE(outstanding, 256);
  CHECK_THROWS_AS(empty<uint8_t>(int64_t{1} << 50, gpu()), DeviceError);
  CHECK_EQ(outstanding, 0);
}

TEST_CASE("the default stream is the legacy one, which DLPack calls 1") {
  CHECK_EQ(gpu().stream(), static_cast<void*>(cudaStreamLegacy));
  CHECK_EQ(reinterpret_cast<intptr_t>(gpu().stream()), 1);
  CHECK_EQ(cuda_device(0, cudaStreamLegacy), gpu());
}

TEST_CASE("each thread's default stream is a device of its own, which other threads can use") {
  require_gpu();
  Tensor<float, 1> total;
  std::thread([&] { total = read_slowly(full(1.0F, 4096).to(cuda_device(0, cudaStreamPerThread))); }).join();
  CHECK_NE(total.device(), cuda_device(0, cudaStreamPerThread));
  CHECK_VALUES(total * 2, full(100.0F, 4096));
}

TEST_CASE("work goes on while another stream is being captured") {
  const OwnStream captured;
  const OwnStream other;
  const auto work = [&] { CHECK_EQ((arange(100).to(other.device) * 2).eval().sum().item(), 9900); };
  const Captured graph(captured, [&] {
    work();
    std::thread(work).join();
  });
}

TEST_CASE("a copy from another stream is refused during a capture, which goes on") {
  const OwnStream captured;
  const OwnStream other;
  const Tensor x = arange(100).to(other.device);
  const Captured graph(captured, [&] {
    CHECK_FAILS(DeviceError, "to: a stream that is being captured cannot wait for another; copy the tensor beforehand",
                x.to(captured.device));
  });
}

TEST_CASE("a tensor that is made in a capture outlives it, and the graph") {
  const OwnStream stream;
  const auto x = empty(20'000, stream.device);
  Tensor<float, 1> y;
  {
    const Captured graph(stream, [&] { y = (x - x.mean()).index_select(0, arange(3)); });
    for (const float peak : {20'000.0F, 40'000.0F, 60'000.0F}) {
      x.zero_();
      x(0) = peak;
      CHECK_EQ(graph.launch(), cudaSuccess);
      CHECK_EQ(y(1).item(), -peak / 20'000);
    }
  }
  CHECK_THROWS_AS(empty<uint8_t>(int64_t{1} << 50, stream.device), DeviceError);  // which frees all that it can
  CHECK_EQ(y(2).item(), -3);
}

TEST_CASE("a capture uses its own memory again, and the graph keeps it") {
  const OwnStream stream;
  const auto x = full(1.0F, 1000).to(stream.device);
  std::set<float*> blocks;
  const Captured graph(stream, [&] {
    for (int round = 0; round < 10; ++round) {
      const Tensor twice = x * 2;
      blocks.insert(twice.data());
      x.copy_(twice);
    }
  });
  CHECK_EQ(blocks.size(), 1);
  CHECK_THROWS_AS(empty<uint8_t>(int64_t{1} << 50, stream.device), DeviceError);
  CHECK_EQ(graph.launch(), cudaSuccess);
  CHECK_VALUES(x, full(1024.0F, 1000));
}

TEST_CASE("a kernel that leaves the cache stays loaded for the launches that are queued") {
  const auto x = full(0.25F, 1000).to(gpu());
  Tensor<float, 1> y;
  std::thread([&] { y = x.rsqrt().flip(0); }).join();
  const int64_t before = cuda_cache_statistics().in_memory;
  const FreshCache cache;
  CHECK_LT(cuda_cache_statistics().in_memory, before);
  CHECK_VALUES(y, full(2.0F, 1000));
}

TEST_CASE("each GPU runs and captures, also one that is newer than NVRTC or has no memory pools") {
  require_gpu();
  for (int index = 0; index < cuda_device_count(); ++index) {
    REQUIRE_EQ(cudaSetDevice(index), cudaSuccess);
    const OwnStream stream(index);
    const auto x = arange<float>(20'001).to(stream.device);
    CHECK_EQ((x - x.amax()).eval().amin().item(), -20'000);
    const Captured graph(stream, [&] { x -= x.amax(); });
    CHECK_EQ(graph.launch(), cudaSuccess);
    CHECK_EQ(x(0).item(), -20'000);
  }
  REQUIRE_EQ(cudaSetDevice(0), cudaSuccess);
}

TEST_CASE("a thread evaluates on the GPU while it ends") {
  struct SumsLast {
    ~SumsLast() { total = x.sum().item(); }
    Tensor<float, 1> x;
    float& total;
  };
  float total = 0;
  std::thread([&] {
    thread_local SumsLast last{{}, total};
    last.x = ones(5).to(gpu());
    CHECK_EQ(last.x.sum().item(), 5);
  }).join();
  CHECK_EQ(total, 5);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("alone");

TEST_CASE("a context is made only on the GPU that is used, and the current one is restored if it has one") {
  require_gpu();
  const int last = cuda_device_count() - 1;
  CHECK_EQ(arange(5).to(cuda_device(last)).sum().item(), 10);
  for (int index = 0; index <= last; ++index) CHECK_EQ(detail::gpu::has_context(index), index == last);

  REQUIRE_EQ(cudaSetDevice(0), cudaSuccess);
  CHECK_EQ(arange(5).to(cuda_device(last)).sum().item(), 10);
  int current = -1;
  cudaGetDevice(&current);
  CHECK_EQ(current, 0);
}

TEST_CASE("a bad index in a CUDA graph stops the GPU, so that any library notices") {
  const OwnStream stream;
  const auto index = tensor<int64_t>({4, 0, 7}).to(stream.device);
  const auto y = empty<int64_t>(3, stream.device);
  const Captured graph(stream, [&] { y.copy_(arange(5).index_select(0, index)); });
  graph.launch();
  CHECK_EQ(cudaStreamSynchronize(stream.handle), cudaErrorAssert);
  CHECK_FAILS(IndexError, "index_select: index 7 is out of range for an extent of 5", stream.device.synchronize());
}

TEST_SUITE_END();
