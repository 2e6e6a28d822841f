// The `main` of an executable of `pleat_dispatch`. It picks the widest variant of the program that this processor can
// run, and does for that one what the C library does for a program: it runs the static initialisers, and then `main`.
#include <cpuid.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#ifdef __AVX__
#error "pleat_dispatch: the program's own flags must suit the oldest processor. Remove -march, -mavx and the like."
#endif

namespace pleat::dispatch {

using Initialiser = void (*)(int, char**, char**);
using Finaliser = void (*)();

struct Variant {
  int (*main)(int, char**, char**);
  const Initialiser* initialisers;
  const Finaliser* finalisers;
};

// variant.ld makes the two lists, and link.sh gives these symbols their suffix.
#define PLEAT_VARIANT(set)                                                           \
  int set##_main(int, char**, char**) __asm__("main." #set);                         \
  extern const Initialiser set##_initialisers[] __asm__("pleat_initialisers." #set); \
  extern const Finaliser set##_finalisers[] __asm__("pleat_finalisers." #set);       \
  constexpr Variant set { set##_main, set##_initialisers, set##_finalisers }

// NOLINTBEGIN(modernize-avoid-c-arrays): only the linker knows their lengths.
PLEAT_VARIANT(sse2);
PLEAT_VARIANT(avx2);
PLEAT_VARIANT(avx512);
// NOLINTEND(modernize-avoid-c-arrays)

namespace {

// Whether CPUID reports all these bits in ECX. Not every compiler's `__builtin_cpu_supports` has names for them.
bool reports(unsigned leaf, unsigned bits) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bits) == bits;
}

// All of -march=x86-64-v3. The builtin also checks that the operating system saves the wide registers.
bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
         reports(1, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
         reports(1, bit_FMA | bit_F16C | bit_MOVBE) && reports(0x80000001, bit_LAHF_LM | bit_LZCNT);
}

// What -march=x86-64-v4 adds to that.
bool has_avx512() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

std::string_view widest_allowed() {
  const char* const name = std::getenv("PLEAT_MAX_ISA");
  const std::string_view set = name != nullptr && *name != '\0' ? name : "avx512";
  if (set == "sse2" || set == "avx2" || set == "avx512") return set;
  std::fprintf(stderr, "pleat: PLEAT_MAX_ISA must be sse2, avx2 or avx512, but is '%s'\n", name);
  std::exit(EXIT_FAILURE);
}

const Variant& choose() {
  const std::string_view limit = widest_allowed();
  if (limit == "sse2" || !has_avx2()) return sse2;
  if (limit == "avx2" || !has_avx512()) return avx2;
  return avx512;
}

}  // namespace
}  // namespace pleat::dispatch

int main(int count, char** arguments, char** environment) {
  const auto& variant = pleat::dispatch::choose();
  // Registered first, the finalisers run after the destructors of static objects, and in reverse, as they usually do.
  for (const auto* finaliser = variant.finalisers; *finaliser != nullptr; ++finaliser) std::atexit(*finaliser);
  for (const auto* initialiser = variant.initialisers; *initialiser != nullptr; ++initialiser) {
    (*initialiser)(count, arguments, environment);
  }
  return variant.main(count, arguments, environment);
}
