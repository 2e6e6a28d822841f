// What the tests of the CUDA back end share. They do not know whether their GPU is real or emulated.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <pleat/cuda.hpp>
#include <pleat/cuda/target.hpp>

namespace test {

/// Without one, the program ends, and CTest reports it as skipped.
inline void require_gpu() {
  if (pleat::cuda_available()) return;
  std::puts("There is no GPU.");
  std::exit(77);
}

inline pleat::Device gpu() {
  require_gpu();
  return pleat::cuda_device(0);
}

using pleat::detail::gpu::GpuTarget;

/// What the plans for the first GPU are made for.
inline GpuTarget& card_target() {
  gpu();
  return pleat::detail::CudaEngine::target(0);
}

/// Makes small inputs take the paths of large ones.
inline void shrink(GpuTarget& target) {
  target.full_threads = target.serial_rounds = target.sorted_in_block = target.histogram_bins = 8;
  target.chunk_rounds = 16;
  target.tiled_gemm_extent = 4;
}

/// Runs a graph of the CPU's memory on the GPU, with copies that are aligned alike and end where the tensors do.
inline void run_on_gpu(pleat::detail::Graph graph) {
  using namespace pleat::detail;
  std::vector<Range> reached(graph.buffers.size(), {0, 0});
  const auto widen = [&](int buffer, const Node& node, const Dims& strides) {
    const Range own = reach("", node.shape, strides);
    reached[buffer] = {std::min(reached[buffer].begin, own.begin * size_of(node.type)),
                       std::max(reached[buffer].end, own.end * size_of(node.type))};
  };
  for (const Node& node : graph.nodes) {
    if (node.primitive == Primitive::load) widen(node.slot, node, node.strides);
  }
  for (const Output& output : graph.outputs) widen(output.buffer, graph.nodes[output.node], output.strides);

  const std::vector<std::byte*> originals = graph.buffers;
  std::vector<std::shared_ptr<Storage>> copies;
  for (size_t i = 0; i < originals.size(); ++i) {
    const auto [begin, end] = reached[i];
    const auto skipped = static_cast<int64_t>(reinterpret_cast<uintptr_t>(originals[i] + begin) % 16);
    graph.buffers[i] = copies.emplace_back(allocate_storage(skipped + end - begin, gpu()))->data + skipped - begin;
    transfer(graph.buffers[i] + begin, gpu(), originals[i] + begin, pleat::cpu, end - begin);
  }
  Devices::backend(gpu()).run(graph);
  gpu().synchronize();
  for (const Output& output : graph.outputs) {
    const auto [begin, end] = reached[output.buffer];
    transfer(originals[output.buffer] + begin, pleat::cpu, graph.buffers[output.buffer] + begin, gpu(), end - begin);
  }
}

}  // namespace test
