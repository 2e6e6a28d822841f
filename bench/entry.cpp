// The C interface through which compare.py runs the layers in its own process.
#include <exception>
#include <map>
#include <string>

#include "runner.hpp"

/// Returns whether it worked. `text` is then the plan if that was asked for, and otherwise the error.
extern "C" [[gnu::visibility("default")]] bool pleat_run(const char* group, const char* name,
                                                         const bench::Array* arrays, int threads, bench::Mode mode,
                                                         const char** text) {
  static const std::map<std::string, bench::Runners> groups{{"workloads", bench::workloads()},
                                                            {"relatives", bench::relatives()},
                                                            {"training", bench::training()},
                                                            {"eigen", bench::eigen()}};
  static std::string kept;
  bool worked = true;
  try {
    pleat::set_num_threads(threads);
    kept = groups.at(group).at(name)(arrays, mode);
  } catch (const std::exception& error) {
    kept = error.what();
    worked = false;
  }
  *text = kept.c_str();
  return worked;
}
