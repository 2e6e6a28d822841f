// The one source file of `pleat::cuda_precompiled`.
#include <pleat/cuda/definitions.hpp>
