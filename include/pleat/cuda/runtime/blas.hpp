// Products of stored matrices, by cuBLASLt.
#pragma once

#include <cublasLt.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <pleat/cuda/codegen/launch.hpp>
#include <pleat/cuda/runtime/calls.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

inline void check(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("cuBLASLt: cannot ", what, ": ", cublasLtGetStatusString(status));
}

class Blas {
 public:
  /// For the current GPU. There is none if cuBLASLt has no algorithm for the call.
  static std::shared_ptr<const Blas> find(const BlasCall& call) {
    auto blas = std::make_shared<Blas>(call);
    return blas->choose_algorithm() ? blas : nullptr;
  }

  /// The compute types are those that never round to TF32.
  explicit Blas(const BlasCall& call) : call_(call) {
    cublasLtMatmulDesc_t product = nullptr;
    check(cublasLtMatmulDescCreate(&product, wide() ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                                   wide() ? CUDA_R_64F : CUDA_R_32F),
          "describe a product");
    product_ = {product, cublasLtMatmulDescDestroy};
    for (size_t i = 0; i < layouts_.size(); ++i) {
      const Matrices& matrices = call.matrices[i];
      cublasLtMatrixLayout_t layout = nullptr;
      check(cublasLtMatrixLayoutCreate(&layout, type_of(matrices.type), matrices.rows, matrices.columns,
                                       matrices.leading),
            "describe a matrix");
      layouts_[i] = {layout, cublasLtMatrixLayoutDestroy};
      set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
          static_cast<int32_t>(call.batch));
      set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.next);
      if (matrices.transposed) {
        set(cublasLtMatmulDescSetAttribute, product, i == 0 ? CUBLASLT_MATMUL_DESC_TRANSA : CUBLASLT_MATMUL_DESC_TRANSB,
            int32_t{CUBLAS_OP_T});
      }
    }
  }

  int64_t workspace_bytes() const { return static_cast<int64_t>(chosen_.workspaceSize); }

  /// The workspace is the caller's, who keeps other streams away from it.
  void run(const std::vector<std::byte*>& buffers, void* workspace, cudaStream_t stream) const {
    const auto data = [&](int i) { return buffers[call_.matrices[i].buffer] + call_.matrices[i].offset; };
    const Word one = wide() ? to_word(1.0) : to_word(1.0F);
    const Word zero = 0;
    check(cublasLtMatmul(handle(), product_.get(), &one, data(0), layouts_[0].get(), data(1), layouts_[1].get(), &zero,
                         data(2), layouts_[2].get(), data(2), layouts_[2].get(), &chosen_.algo, workspace,
                         chosen_.workspaceSize, stream),
          "multiply matrices");
  }

 private:
  /// What NVIDIA recommends for Hopper, which wants the most.
  static constexpr uint64_t largest_workspace = 32 << 20;

  template <class Handle>
  using Owner = std::shared_ptr<std::remove_pointer_t<Handle>>;

  /// The current GPU's. It is never destroyed.
  static cublasLtHandle_t handle() {
    static std::mutex mutex;
    static auto* const handles = new std::map<int, cublasLtHandle_t>;
    int device = 0;
    check(cudaGetDevice(&device), "find the current GPU");
    const std::lock_guard lock(mutex);
    cublasLtHandle_t& own = (*handles)[device];
    if (own == nullptr) check(cublasLtCreate(&own), "start");
    return own;
  }

  static cudaDataType type_of(DType type) {
    return type == DType::float16    ? CUDA_R_16F
           : type == DType::bfloat16 ? CUDA_R_16BF
           : type == DType::float32  ? CUDA_R_32F
                                     : CUDA_R_64F;
  }

  static void set(auto setter, auto object, auto attribute, auto value) {
    check(setter(object, attribute, &value, sizeof value), "set an attribute");
  }

  bool wide() const { return call_.matrices[0].type == DType::float64; }

  /// If the depth is split, the parts are kept unrounded in the workspace and then added, so that results repeat.
  bool choose_algorithm() {
    cublasLtMatmulPreference_t preference = nullptr;
    check(cublasLtMatmulPreferenceCreate(&preference), "describe a product");
    const Owner<cublasLtMatmulPreference_t> owner(preference, cublasLtMatmulPreferenceDestroy);
    set(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    set(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, largest_workspace);
    for (const auto& [attribute, i] : {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 0},
                                       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 1},
                                       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 2},
                                       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 2}}) {
      set(cublasLtMatmulPreferenceSetAttribute, preference, attribute,
          static_cast<uint32_t>(call_.matrices[i].alignment));
    }
    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle(), product_.get(), layouts_[0].get(), layouts_[1].get(),
                                       layouts_[2].get(), layouts_[2].get(), preference, 1, &chosen_, &found);
    return status == CUBLAS_STATUS_SUCCESS && found > 0;
  }

  BlasCall call_;
  Owner<cublasLtMatmulDesc_t> product_;
  std::array<Owner<cublasLtMatrixLayout_t>, 3> layouts_;
  cublasLtMatmulHeuristicResult_t chosen_{};
};

}  // namespace pleat::PLEAT_DETAIL::gpu
