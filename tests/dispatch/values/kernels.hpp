// Expressions on a square matrix of `size` rows.
#pragma once

#include <cstddef>
#include <vector>

/// Enough elements for several threads, in rows that end inside a vector.
constexpr std::size_t size = 203;

/// The instruction set that these functions were compiled for.
const char* kernels_compiled_for();

/// The root of each sum of three neighbours in a row, which has two elements fewer.
std::vector<float> window_roots(const std::vector<float>& matrix);

/// The product of the matrix with itself.
std::vector<float> squared(const std::vector<float>& matrix);

/// The first 100 random numbers of a seed. It leaves the process's generator at the start of them.
std::vector<float> peek_at_noise();
