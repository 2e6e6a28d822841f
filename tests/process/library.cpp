// A shared library that hides all names but `NAME`.
#include <pleat/pleat.hpp>

extern "C" [[gnu::visibility("default")]] int64_t NAME() {
  pleat::set_num_threads(3);
  return pleat::randint(0, INT64_MAX, 1).at(0);
}
