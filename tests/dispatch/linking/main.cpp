// Prints which instruction set each kind of code was compiled for, from the first initialiser to the last finaliser.
#include <cstdio>
#include <stdexcept>

#include "library.hpp"

// clang++ lists the initialiser of an inline variable in a section of its own.
inline const int inline_variable = std::puts("inline variable " COMPILED_FOR);

namespace {

void report(const char* what, const char* set = COMPILED_FOR) { std::printf("%s %s\n", what, set); }

struct Static {
  Static() { report("constructor"); }
  ~Static() { report("destructor"); }
} object;

[[gnu::constructor(200)]] void initialiser() { report("initialiser"); }
[[gnu::destructor]] void finaliser() { report("finaliser"); }

}  // namespace

struct Error : std::exception {
  const char* what() const noexcept override { return COMPILED_FOR; }
};

int main(int count, char** arguments) {
  report("argument", arguments[count - 1]);
  report("inline function", inline_function());
  try {
    throw Error();
  } catch (const std::exception& error) {
    report("virtual function", error.what());
  }
  report("dispatched library", dispatched_library());
  report("plain library", plain_library());
  report("shared library", shared_library());
  return library_calls();
}
