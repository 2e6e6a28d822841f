// NVRTC's part: the host's compiler builds a kernel's source, under the sanitizers, into a shared object.
#pragma once

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "threads.hpp"

namespace emulator {

inline std::string contents_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

struct TemporaryFile {
  explicit TemporaryFile(const std::string& contents) {
    // The loader knows a library by its name, so none is used twice.
    static std::atomic<int> count = 0;
    path = std::filesystem::temp_directory_path() / ("pleat-emulator-" + std::to_string(++count) + "-XXXXXX");
    require(close(mkstemp(path.data())) == 0, "a temporary file is needed");
    std::ofstream(path, std::ios::binary) << contents;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::filesystem::remove(path); }

  std::string path;
};

/// What a kernel is compiled for, such as "sm_90" or "compute_90".
struct Target {
  static Target of(const char* name) { return {name[0] == 'c', std::atoi(std::strchr(name, '_') + 1)}; }

  bool runs_on(int gpu) const { return is_ptx ? architecture <= gpu : architecture == gpu; }

  bool is_ptx;
  int architecture;
};

/// The shared object's size and bytes, or nothing if the compiler has refused the source and printed why.
inline std::string compile(const std::string& source) {
  const TemporaryFile input(
      source + "\nextern \"C\" int entry(const unsigned long long* words) { return enter(pleat_kernel, words); }\n");
  const TemporaryFile output("");
  std::vector<const char*> command{PLEAT_HOST_COMPILER,
                                   "-std=c++17",
                                   "-w",
                                   "-pipe",
                                   "-shared",
                                   "-fPIC",
                                   "-fno-exceptions",
                                   "-ffp-contract=off",
                                   "-fsanitize=address,alignment,bounds,signed-integer-overflow,integer-divide-by-zero",
                                   "-fsanitize=float-cast-overflow",  // where a GPU would saturate, and x86 would not
                                   "-fno-sanitize-recover=all",
                                   "-fno-sanitize-address-use-after-scope",
                                   "-include",
                                   PLEAT_DEVICE_HEADER,
                                   "-xc++",
                                   input.path.c_str(),
                                   "-o",
                                   output.path.c_str(),
                                   nullptr};
  pid_t child = 0;
  int status = 1;
  if (posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char**>(command.data()), environ) == 0)
    waitpid(child, &status, 0);
  if (status != 0) return "";
  const std::string object = contents_of(output.path);
  return std::to_string(object.size()) + ' ' + object;
}

using Library = std::shared_ptr<void>;

inline Library load(const char* binary) {
  char* start = nullptr;
  const size_t size = std::strtoull(binary, &start, 10);
  const TemporaryFile file(std::string(start + 1, size));
  void* library = dlopen(file.path.c_str(), RTLD_NOW);
  require(library != nullptr, dlerror());
  return {library, dlclose};
}

}  // namespace emulator
