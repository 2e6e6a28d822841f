// cuBLASLt's part: plain loops over column-major matrices, as its manual describes them.
#pragma once

#include <cublasLt.h>

#include <cstdint>

#include <pleat/core/half.hpp>

#include "threads.hpp"

namespace emulator {

/// What the library keeps in its opaque descriptors.
struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int32_t batch = 1;
  int64_t next = 0;
};

struct Transposes {
  int32_t a = CUBLAS_OP_N;
  int32_t b = CUBLAS_OP_N;
};

/// Calls `use` with a reference to an element.
inline auto with_element(const void* data, const Layout& layout, int64_t matrix, int64_t row, int64_t column,
                         bool transposed, const auto& use) {
  if (transposed) std::swap(row, column);
  require(row < layout.rows && column < layout.columns && layout.rows <= layout.leading,
          "the shapes of a product must agree");
  const int64_t at = matrix * layout.next + column * layout.leading + row;
  void* start = const_cast<void*>(data);
  if (layout.type == CUDA_R_16F) return use(static_cast<pleat::Half*>(start)[at]);
  if (layout.type == CUDA_R_16BF) return use(static_cast<pleat::BFloat16*>(start)[at]);
  return layout.type == CUDA_R_32F ? use(static_cast<float*>(start)[at]) : use(static_cast<double*>(start)[at]);
}

inline void multiply(Transposes transposes, const void* a, Layout of_a, const void* b, Layout of_b, void* c,
                     Layout of_c) {
  const auto value = [](auto element) { return static_cast<double>(element); };
  const int64_t depth = transposes.a == CUBLAS_OP_N ? of_a.columns : of_a.rows;
  for (int64_t i = 0; i < of_c.batch * of_c.rows * of_c.columns; ++i) {
    const int64_t row = i % of_c.rows;
    const int64_t column = i / of_c.rows % of_c.columns;
    const int64_t matrix = i / of_c.rows / of_c.columns;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += with_element(a, of_a, matrix, row, k, transposes.a != CUBLAS_OP_N, value) *
             with_element(b, of_b, matrix, k, column, transposes.b != CUBLAS_OP_N, value);
    }
    with_element(c, of_c, matrix, row, column, false, [&]<class T>(T& element) { element = static_cast<T>(sum); });
  }
}

}  // namespace emulator
