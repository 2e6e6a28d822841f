// A shared library that hides all names but `NAME` and `FUSES`.
#include <pleat/pleat.hpp>
#include <string>

extern "C" [[gnu::visibility("default")]] int64_t NAME() {
  pleat::set_num_threads(3);
  return pleat::randint(0, INT64_MAX, 1).at(0);
}

/// Whether the planner, which may be another library's, knows this one's sum and has it compute its own terms.
extern "C" [[gnu::visibility("default")]] bool FUSES() {
  const pleat::Lazy<float, 2> terms = pleat::empty(300, 300) * pleat::empty(300);
  return pleat::explain(terms.sum(0)).loops.find("sum(mul(") != std::string::npos;
}
