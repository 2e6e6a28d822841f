// Lets a test see the source of each kernel that is launched or fails to compile, to show it beside a failure.
#pragma once

#include <pleat/core/linkage.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL::gpu {

inline void (*source_observer)(const std::string& source) = nullptr;

}  // namespace pleat::PLEAT_DETAIL::gpu
