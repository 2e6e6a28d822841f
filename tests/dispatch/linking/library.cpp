// Each of the program's libraries, under the name that the build gives it.
#include "library.hpp"

const char* NAME() {
  ++library_calls();
  return COMPILED_FOR;
}
