// The C interface through which compare.py runs the layers in its own process.
#include <exception>
#include <map>
#include <string>

#include "runner.hpp"

#ifdef PLEAT_CUDA_PRECOMPILED
#include <pleat/cuda.hpp>
#endif

/// The default stream of the first GPU is PyTorch's too.
pleat::Device bench::device_of(const Array& array) {
  if (!array.on_gpu) return cpu;
#ifdef PLEAT_CUDA_PRECOMPILED
  static const Device gpu = cuda_device();
  return gpu;
#else
  throw DeviceError("the benchmark was built without CUDA");
#endif
}

extern "C" [[gnu::visibility("default")]] void pleat_empty_cache() { pleat::empty_cache(); }

/// Returns whether it worked. `text` is then the plan if that was asked for, and otherwise the error.
extern "C" [[gnu::visibility("default")]] bool pleat_run(const char* group, const char* name,
                                                         const bench::Array* arrays, int threads, bench::Mode mode,
                                                         const char** text) {
  static const std::map<std::string, bench::Runners> groups{{"workloads", bench::workloads<float>()},
#ifdef PLEAT_CUDA_PRECOMPILED
                                                            {"float16", bench::workloads<pleat::Half>()},
                                                            {"bfloat16", bench::workloads<pleat::BFloat16>()},
#endif

                                                            {"relatives", bench::relatives()},
                                                            {"training", bench::training()},
                                                            {"blocks", bench::lazy_blocks()},
                                                            {"stored", bench::stored_blocks()},
                                                            {"block_training", bench::block_training()},
                                                            {"models", bench::models()},
                                                            {"series", bench::series()},
                                                            {"images", bench::images()},
                                                            {"stencils", bench::stencils()},
                                                            {"loops", bench::loops()},
                                                            {"sampling", bench::sampling()},
                                                            {"sampling_training", bench::sampling_training()},
                                                            {"eigen", bench::eigen()}};
  static std::string kept;
  bool worked = true;
  try {
    pleat::set_num_threads(threads);
    kept = groups.at(group).at(name)(arrays, mode);
  } catch (const std::exception& error) {
    kept = error.what();
    worked = false;
  }
  *text = kept.c_str();
  return worked;
}
