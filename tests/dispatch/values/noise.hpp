// A shared library, which is compiled for SSE2 alone.
#pragma once

#include <vector>

/// The next 100 numbers of the process's generator.
std::vector<float> shared_noise();
