// The planner and the CPU's loops, for a program that compiles them once and not in each file. All its files are
// compiled with `PLEAT_PRECOMPILED` defined, and exactly one of them includes this header.
#pragma once

#ifndef PLEAT_PRECOMPILED
#error "pleat: compile this file, and all others that include pleat, with -DPLEAT_PRECOMPILED"
#endif

#include <pleat/core/debug_build.hpp>

PLEAT_BEGIN_OPTIMISED
#include <pleat/engine/definitions.hpp>
PLEAT_END_OPTIMISED
