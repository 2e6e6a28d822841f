#include "noise.hpp"

#include <pleat/pleat.hpp>

std::vector<float> shared_noise() { return pleat::rand(100).to_vector(); }
