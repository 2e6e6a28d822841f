// How the files of one program share pleat's code and state. Every header includes this one, directly or not.
#pragma once

#include <pleat/version.hpp>

// With `PLEAT_PRECOMPILED` defined, the functions marked `PLEAT_ENGINE` come from a library, and are not compiled again
// in each file.
#ifdef PLEAT_PRECOMPILED
#define PLEAT_ENGINE
#else
#define PLEAT_ENGINE inline
#endif

#if defined(__AVX512BW__)
#define PLEAT_INSTRUCTION_SET for_avx512bw
#elif defined(__AVX512F__)
#define PLEAT_INSTRUCTION_SET for_avx512f
#elif defined(__AVX2__) && defined(__FMA__)
#define PLEAT_INSTRUCTION_SET for_avx2_fma
#elif defined(__AVX2__)
#define PLEAT_INSTRUCTION_SET for_avx2
#elif defined(__FMA__)
#define PLEAT_INSTRUCTION_SET for_avx_fma
#elif defined(__AVX__)
#define PLEAT_INSTRUCTION_SET for_avx
#elif defined(__SSE4_1__)
#define PLEAT_INSTRUCTION_SET for_sse4
#else
#define PLEAT_INSTRUCTION_SET for_baseline
#endif

#define PLEAT_PASTE_BUILD(major, minor, patch, set) v##major##_##minor##_##patch##_##set
#define PLEAT_NAME_BUILD(...) PLEAT_PASTE_BUILD(__VA_ARGS__)

// The linker keeps one copy of each inline function, so different releases and vector widths need different names, such
// as `v0_2_0_for_avx::detail`. Files open `pleat::detail` by this macro. An inline namespace around it would not do,
// since clang++ does not reopen one.
#define PLEAT_DETAIL \
  PLEAT_NAME_BUILD(PLEAT_VERSION_MAJOR, PLEAT_VERSION_MINOR, PLEAT_VERSION_PATCH, PLEAT_INSTRUCTION_SET)::detail

namespace pleat {

namespace PLEAT_DETAIL {}
namespace detail = PLEAT_DETAIL;

/// What has one name whatever the instruction set: element types, and the state of the process. That state has default
/// visibility, so that shared libraries have one copy. They may hold different releases, so a new layout needs a new
/// name.
namespace common_detail {}

}  // namespace pleat
