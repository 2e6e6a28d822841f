// The work of stencils.cpp as plain OpenMP loops, which the compiler vectorises. All grids are square.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "runner.hpp"

namespace bench {
namespace {

template <class T>
T* data(const Array& array) {
  return static_cast<T*>(array.data);
}

void heat(const Array* arrays) {
  const int64_t n = arrays[1].shape[0];
  std::vector<float> spare(data<float>(arrays[1]), data<float>(arrays[1]) + n * n);
  float* from = data<float>(arrays[2]);
  float* to = spare.data();
  std::copy_n(to, n * n, from);
  for (int64_t step = 0; step < arrays[0].shape[0]; ++step, std::swap(from, to)) {
#pragma omp parallel for
    for (int64_t i = 1; i < n - 1; ++i) {
      const float* __restrict u = from + i * n;
      float* __restrict v = to + i * n;
      for (int64_t j = 1; j < n - 1; ++j) v[j] = u[j] + 0.2F * (u[j - n] + u[j + n] + u[j - 1] + u[j + 1] - 4 * u[j]);
    }
  }
}

void laplacian(const Array* arrays) {
  const int64_t n = arrays[0].shape[0];
  const int64_t m = n - 2;
#pragma omp parallel for
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < m; ++j) {
      const double* __restrict u = data<double>(arrays[0]) + ((i + 1) * n + j + 1) * n + 1;
      double* __restrict v = data<double>(arrays[1]) + (i * m + j) * m;
      for (int64_t k = 0; k < m; ++k)
        v[k] = u[k - n * n] + u[k + n * n] + u[k - n] + u[k + n] + u[k - 1] + u[k + 1] - 6 * u[k];
    }
  }
}

void life(const Array* arrays) {
  const int64_t n = arrays[0].shape[0];
#pragma omp parallel for firstprivate(n)
  for (int64_t i = 0; i < n; ++i) {
    const uint8_t* __restrict up = data<uint8_t>(arrays[0]) + (i + n - 1) % n * n;
    const uint8_t* __restrict own = data<uint8_t>(arrays[0]) + i * n;
    const uint8_t* __restrict down = data<uint8_t>(arrays[0]) + (i + 1) % n * n;
    uint8_t* __restrict next = data<uint8_t>(arrays[1]) + i * n;
    const auto update = [=](int64_t left, int64_t j, int64_t right) {
      const uint8_t sum = up[left] + up[j] + up[right] + own[left] + own[right] + down[left] + down[j] + down[right];
      next[j] = (sum | own[j]) == 3 ? 1 : 0;
    };
    update(n - 1, 0, 1);
    for (int64_t j = 1; j < n - 1; ++j) update(j - 1, j, j + 1);
    update(n - 2, n - 1, 0);
  }
}

void accelerations(const Array* arrays) {
  const int64_t n = arrays[0].shape[0];
  const float* places = data<float>(arrays[0]);
  const float* masses = data<float>(arrays[1]);
#pragma omp parallel for
  for (int64_t i = 0; i < n; ++i) {
    float x = 0;
    float y = 0;
    float z = 0;
#pragma omp simd reduction(+ : x, y, z)
    for (int64_t j = 0; j < n; ++j) {
      const float a = places[3 * j] - places[3 * i];
      const float b = places[3 * j + 1] - places[3 * i + 1];
      const float c = places[3 * j + 2] - places[3 * i + 2];
      const float nearness = 1 / std::sqrt(a * a + b * b + c * c + 0.01F);
      const float pull = masses[j] * nearness * nearness * nearness;
      x += a * pull;
      y += b * pull;
      z += c * pull;
    }
    std::ranges::copy(std::array{x, y, z}, data<float>(arrays[2]) + 3 * i);
  }
}

/// Each band of rows keeps running sums down its columns.
void disparities(const Array* arrays) {
  constexpr int count = 64;
  constexpr int size = 9;
  const int64_t stride = arrays[0].shape[1];
  const int64_t rows = arrays[2].shape[0];
  const int64_t width = arrays[2].shape[1];
  const int bands = get_num_threads();
#pragma omp parallel for firstprivate(stride, width)
  for (int band = 0; band < bands; ++band) {
    std::vector<uint16_t> columns(count * stride);
    std::vector<uint16_t> least(width);
    const auto add_row = [&](int64_t y, int shift, int sign) {
      const uint8_t* left = data<uint8_t>(arrays[0]) + y * stride + count - 1;
      const uint8_t* right = data<uint8_t>(arrays[1]) + y * stride + shift;
      uint16_t* sums = &columns[shift * stride];
#pragma omp simd
      for (int64_t x = 0; x < width + size - 1; ++x) sums[x] += sign * std::abs(left[x] - right[x]);
    };
    const int64_t first = rows * band / bands;
    for (int i = 0; i < (size - 1) * count; ++i) add_row(first + i / count, i % count, 1);
    for (int64_t y = first; y < rows * (band + 1) / bands; ++y) {
      std::ranges::fill(least, 0xffff);
      uint8_t* best = data<uint8_t>(arrays[2]) + y * width;
      for (int shift = 0; shift < count; ++shift) {
        add_row(y + size - 1, shift, 1);
        const uint16_t* sums = &columns[shift * stride];
        uint16_t* low = least.data();
#pragma omp simd
        for (int64_t x = 0; x < width; ++x) {
          uint16_t total = 0;
          for (int tap = 0; tap < size; ++tap) total += sums[x + tap];
          best[x] = total < low[x] ? shift : best[x];
          low[x] = std::min(total, uint16_t{low[x]});  // NOLINT(readability-redundant-casting): a copy vectorizes
        }
        add_row(y, shift, -1);
      }
    }
  }
}

Runner plain(void (*loop)(const Array*)) {
  return [loop](const Array* arrays, Mode /*mode*/) {
    loop(arrays);
    return std::string();
  };
}

}  // namespace

Runners loops() {
  return {{"heat", plain(heat)},
          {"laplacian", plain(laplacian)},
          {"life", plain(life)},
          {"accelerations", plain(accelerations)},
          {"disparities", plain(disparities)}};
}

}  // namespace bench
