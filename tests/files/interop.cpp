// DLPack and Eigen. tests/torch/check.py tests libtorch, and DLPack against PyTorch and NumPy.
#include <pleat/interop/dlpack.hpp>
#include <pleat/interop/eigen.hpp>

#include "plain.hpp"

using namespace test;

#ifndef DLPACK_MAJOR_VERSION
/// The layout that DLPack 1.0 added.
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace {

/// Another library's floats 0 to 5, of which it offers the three from 2 on.
template <class Managed>
struct Producer {
  Producer() {
    managed.dl_tensor = {values.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape.data(), nullptr, 8};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) managed.version = {1, 3};
  }

  std::array<float, 6> values{0, 1, 2, 3, 4, 5};
  std::array<int64_t, 2> shape{3, 2};
  int deletions = 0;
  Managed managed{};
};

/// A GPU that does nothing but count the waits for it.
struct Gpu final : detail::Backend {
  int index() const override { return number; }
  void* stream() const override { return queue; }
  std::shared_ptr<void> allocate(int64_t /*size*/) const override { return {}; }
  void upload(void* /*to*/, const void* /*host*/, int64_t /*size*/) const override {}
  void download(void* /*host*/, const void* /*from*/, int64_t /*size*/) const override {}
  void fetch(void* /*to*/, const Backend& /*source*/, const void* /*from*/, int64_t /*size*/) const override {}
  void synchronize() const override { ++waits; }
  std::shared_ptr<void> hold(std::shared_ptr<void> owner) const override { return owner; }
  void mark_exported(const std::shared_ptr<void>& /*owner*/, int64_t /*size*/) const override {}
  bool is_capturing() const override { return false; }
  void run(detail::Graph& /*graph*/) const override {}
  Plan explain(const detail::Graph& /*graph*/) const override { return {}; }

  int number = 0;
  void* queue = nullptr;
  mutable int waits = 0;
};

template <class T>
std::string exported_type() {
  DLManagedTensor* managed = to_dlpack(empty<T>(2));
  const auto [code, bits, lanes] = managed->dl_tensor.dtype;
  from_dlpack<T, 1>(managed);
  return text(+code, ' ', +bits, ' ', lanes);
}

}  // namespace

TEST_CASE_TEMPLATE("DLPack's memory is shared, and given back once", Managed, DLManagedTensor,
                   DLManagedTensorVersioned) {
  Producer<Managed> producer;
  DLTensor& offered = producer.managed.dl_tensor;
  Tensor<float, 1> view = from_dlpack<float, 1>(&producer.managed).narrow(0, 0, 3);
  CHECK_EQ(plain(view), Plain({3}, {2, 3, 4}));
  CHECK_EQ(view.data(), &producer.values[2]);
  CHECK_EQ(producer.deletions, 0);
  view = {};
  CHECK_EQ(producer.deletions, 1);

  offered.ndim = 2;
  offered.byte_offset = 0;
  CHECK_EQ(plain(from_dlpack<float, 2>(&producer.managed)), Plain({3, 2}, {0, 1, 2, 3, 4, 5}));
  std::array<int64_t, 2> strides{-1, 3};
  offered.strides = strides.data();
  offered.byte_offset = 8;
  producer.managed.deleter = nullptr;
  CHECK_EQ(plain((from_dlpack<float, 2>(&producer.managed) * 2).eval()), Plain({3, 2}, {4, 10, 2, 8, 0, 6}));
  offered = {nullptr, {kDLCUDAHost, 0}, 1, offered.dtype, producer.shape.data(), nullptr, 0};
  producer.shape[0] = 0;
  CHECK_EQ(plain(from_dlpack<float, 1>(&producer.managed)), Plain({0}, {}));
  offered = {&producer.values[5], {kDLCPU, 0}, 0, offered.dtype, nullptr, nullptr, 0};
  CHECK_EQ(plain(from_dlpack<float, 0>(&producer.managed)), Plain({}, {5}));
}

TEST_CASE("a DLPack tensor of the wrong kind is refused, and given back") {
  using Managed = DLManagedTensorVersioned;
  const auto take = [](void (*spoil)(Managed&)) {
    Producer<Managed> producer;
    spoil(producer.managed);
    std::string message = message_of<Error>([&] { from_dlpack<float, 1>(&producer.managed); });
    CHECK_EQ(producer.deletions, 1);
    return message;
  };
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.dtype.bits = 64; }), "from_dlpack: the tensor holds float64, not float32");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.dtype.lanes = 4; }),
           "from_dlpack: the tensor holds vectors of 4 float32, not float32");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.ndim = 2; }), "from_dlpack: the tensor has rank 2, not 1");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.ndim = -1; }), "from_dlpack: the tensor has no shape");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.shape[0] = -3; }), "from_dlpack: shape [-3] has a negative extent");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.data = nullptr; }), "from_dlpack: the pointer to shape [3] is null");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.byte_offset = 2; }),
           "from_dlpack: the tensor's address is not a multiple of 4, as float32 needs");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.device.device_type = kDLMetal; }),
           "from_dlpack: device type 8 is neither the CPU nor CUDA");
  CHECK_EQ(take([](Managed& m) { m.dl_tensor.device.device_type = kDLCUDA; }),
           "from_dlpack: the tensor is on cuda:0; include <pleat/cuda.hpp> and link pleat::cuda");
  CHECK_EQ(take([](Managed& m) { m.version.major = 2; }),
           "from_dlpack: the tensor is of DLPack 2, and only 1 is known");
  CHECK_EQ(take([](Managed& m) { m.flags = 1; }), "from_dlpack: the tensor is read-only; ask for const elements");
  CHECK_FAILS(Error, "from_dlpack: the pointer is null", from_dlpack<float, 1>(static_cast<Managed*>(nullptr)));
}

TEST_CASE("an exported tensor outlives its last handle") {
  DLManagedTensor* managed = to_dlpack(counting()(1, Slice{1}, Slice{.step = 3}).t());
  const DLTensor& view = managed->dl_tensor;
  CHECK_EQ(text(view.ndim, detail::Dims({view.shape, 2}), detail::Dims({view.strides, 2})), "2[2, 2][3, 4]");
  CHECK_EQ(static_cast<float*>(view.data)[view.byte_offset + 7], 23);
  CHECK_EQ(view.device.device_type, kDLCPU);
  managed->deleter(managed);

  const Tensor<const float, 3> constant = counting();
  auto* versioned = to_dlpack<DLManagedTensorVersioned>(constant);
  CHECK_EQ(text(versioned->version.major, ' ', versioned->flags), "1 1");
  CHECK_EQ(from_dlpack<const float, 3>(versioned).data(), constant.data());

  CHECK_EQ(exported_type<bool>(), "6 8 1");
  CHECK_EQ(exported_type<uint16_t>(), "1 16 1");
  CHECK_EQ(exported_type<int64_t>(), "0 64 1");
  CHECK_EQ(exported_type<Half>(), "2 16 1");
  CHECK_EQ(exported_type<BFloat16>(), "4 16 1");
}

TEST_CASE("a CUDA tensor keeps its GPU and stream, and another stream's consumer waits") {
  static Gpu gpu;
  detail::Devices::open_cuda = [](int index, void* stream) {
    gpu.number = index;
    gpu.queue = stream;
    return detail::Devices::of(gpu);
  };
  Producer<DLManagedTensor> producer;
  producer.managed.dl_tensor.device = {kDLCUDA, 3};
  void* stream = &producer;
  const auto x = from_dlpack<float, 1>(&producer.managed, stream);
  detail::Devices::open_cuda = nullptr;
  CHECK_EQ(x.device().stream(), stream);
  for (void* consumer : {stream, static_cast<void*>(nullptr)}) {
    DLManagedTensor* managed = to_dlpack(x, consumer);
    CHECK_EQ(text(+managed->dl_tensor.device.device_type, ' ', managed->dl_tensor.device.device_id), "2 3");
    CHECK_EQ(gpu.waits, consumer == stream ? 0 : 1);
    managed->deleter(managed);
  }
  // DLPack calls the default stream 1, and asks for no wait with -1.
  gpu.queue = reinterpret_cast<void*>(1);
  for (const intptr_t consumer : {0, 1, -1}) {
    DLManagedTensor* managed = to_dlpack(x, reinterpret_cast<void*>(consumer));
    managed->deleter(managed);
  }
  CHECK_EQ(gpu.waits, 1);
  CHECK_SAYS(DeviceError, "to_eigen: the tensor is on cuda:3", to_eigen(x));
}

TEST_CASE("Eigen's memory is shared") {
  Eigen::MatrixXf m{{1, 2, 3}, {4, 5, 6}};
  const Plain expected({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK_EQ(plain(from_eigen(m)), expected);
  CHECK_EQ(plain(from_eigen(m.transpose())), Plain({3, 2}, {1, 4, 2, 5, 3, 6}));
  CHECK_EQ(plain(from_eigen(m.block(1, 1, 1, 2))), Plain({1, 2}, {5, 6}));
  CHECK_EQ(plain(from_eigen(m.row(1))), Plain({3}, {4, 5, 6}));
  CHECK_EQ(plain(from_eigen(m.diagonal())), Plain({2}, {1, 5}));
  CHECK_EQ(plain(from_eigen(Eigen::MatrixXf(0, 3))), Plain({0, 3}, {}));
  CHECK_EQ(plain(from_eigen(Eigen::Array<Eigen::half, 2, 3, Eigen::RowMajor>(m.cast<Eigen::half>()))), expected);
  static_assert(std::is_same_v<decltype(from_eigen(std::as_const(m))), Tensor<const float, 2>>);

  from_eigen(m.col(2)).at(1) = 9;
  CHECK_EQ(m(1, 2), 9);
  const float* memory = m.data();
  const Tensor taken = from_eigen(std::move(m));
  m = Eigen::MatrixXf();
  CHECK_EQ(taken.data(), memory);
  CHECK_EQ(taken.at(1, 2), 9);
}

TEST_CASE("Eigen sees a tensor's memory") {
  auto corners = to_eigen(counting()(1, Slice{1}, Slice{.step = 3}).t());
  CHECK(corners == Eigen::Matrix2f{{16, 20}, {19, 23}});
  CHECK(Eigen::Vector2f(corners * to_eigen(counting()(0, Slice{1}, 1))) == Eigen::Vector2f{260, 302});
  corners = to_eigen(counting()(0, Slice{1}, Slice{2}));
  CHECK(corners == Eigen::Matrix2f{{6, 7}, {10, 11}});

  const auto x = counting();
  to_eigen(x(0, 1)) = Eigen::Vector4f{9, 8, 7, 6};
  CHECK_EQ(plain(x(0, 1)), Plain({4}, {9, 8, 7, 6}));
  CHECK_EQ(to_eigen(Tensor<const float, 2>(x(1))).data(), &x.at(1, 0, 0));
  CHECK_SAYS(ShapeError, "use contiguous()", to_eigen(x(0, 0).expand(2, 4)));
}

TEST_CASE("a tensor takes over the only map of a lazy result") {
  const Tensor back = from_eigen(to_eigen(ones(100) + 1));
  const Tensor other = zeros(100);
  CHECK_NE(back.data(), other.data());
  CHECK_EQ(back.to_vector(), std::vector(100, 2.F));
}
