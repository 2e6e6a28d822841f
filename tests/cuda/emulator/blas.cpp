// The functions of cuBLASLt that pleat calls.
#include <cstring>

#include "matrices.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

template <class Handle, class T>
cublasStatus_t describe(Handle* handle, const T& description) {
  *handle = reinterpret_cast<Handle>(new T(description));
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
T& described(void* handle) {
  return *static_cast<T*>(handle);
}

template <class T>
cublasStatus_t forget(void* handle) {
  delete static_cast<T*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t assign(T& field, const void* value, size_t size) {
  field = *static_cast<const T*>(value);
  return size == sizeof field ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/// The defaults are cuBLASLt's.
struct Preferences {
  uint32_t alignment_of_a = 256;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint64_t workspace_bytes = 0;
};

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "refused by the emulator"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return describe(handle, current); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t /*compute*/,
                                        cudaDataType_t /*scale*/) {
  return describe(product, Transposes{});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return forget<Transposes>(product); }
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  auto& transposes = described<Transposes>(product);
  return assign(attribute == CUBLASLT_MATMUL_DESC_TRANSA ? transposes.a : transposes.b, value, size);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return describe(layout, Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return forget<Layout>(layout); }
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t size) {
  auto& own = described<Layout>(layout);
  return attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT ? assign(own.batch, value, size)
                                                         : assign(own.next, value, size);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return describe(preference, Preferences{});
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return forget<Preferences>(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t size) {
  auto& own = described<Preferences>(preference);
  if (attribute == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES) return assign(own.alignment_of_a, value, size);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return assign(own.reduction_schemes, value, size);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(own.workspace_bytes, value, size);
  return CUBLAS_STATUS_SUCCESS;
}

// It has no algorithm for a poorly aligned A, so that the generated kernel has to step in. An algorithm is
// only the size of its workspace.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  const auto& preferences = described<Preferences>(preference);
  require((preferences.reduction_schemes & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0,
          "the parts of a product must not be rounded before they are added");
  results->workspaceSize = results->algo.data[0] = std::min<uint64_t>(preferences.workspace_bytes, 4096);
  *found = preferences.alignment_of_a >= 8 ? 1 : 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* /*one*/, const void* a,
                              cublasLtMatrixLayout_t of_a, const void* b, cublasLtMatrixLayout_t of_b,
                              const void* /*zero*/, const void* /*c*/, cublasLtMatrixLayout_t /*of_c*/, void* d,
                              cublasLtMatrixLayout_t of_d, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t size, cudaStream_t stream) {
  if (size < algorithm->data[0] || reinterpret_cast<uintptr_t>(workspace) % 256 != 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const Task task = [=, transposes = described<Transposes>(product),
                     layouts = std::array{described<Layout>(of_a), described<Layout>(of_b), described<Layout>(of_d)}] {
    std::memset(workspace, 0, size);  // AddressSanitizer reports a workspace that has been freed.
    multiply(transposes, a, layouts[0], b, layouts[1], d, layouts[2]);
  };
  return described<int>(handle) == current && enqueue(stream, task) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                                   : CUBLAS_STATUS_EXECUTION_FAILED;
}
