// How the files of one program share pleat's code and state. Every header includes this one, directly or not.
#pragma once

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

namespace pleat {

// The linker keeps one copy of each inline function, so code for different vector widths needs different names. Each
// later `namespace pleat::detail` reopens this one.
inline namespace PLEAT_INSTRUCTION_SET {
namespace detail {}
}  // namespace PLEAT_INSTRUCTION_SET

/// What has one name whatever the instruction set: element types, and the state of the process. That state has default
/// visibility, so that shared libraries have one copy. They may hold different releases, so a new layout needs a new
/// name.
namespace common_detail {}

}  // namespace pleat
