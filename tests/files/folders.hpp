// The files and folders of the tests.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "plain.hpp"

namespace test {

namespace fs = std::filesystem;

/// The files here are NumPy's and the safetensors package's. `peers.py` writes them.
inline const fs::path data = PLEAT_DATA;

inline fs::path fresh_folder(const fs::path& path) {
  fs::remove_all(path);
  fs::create_directory(path);
  return path;
}

inline std::string content_of(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

/// Writes in place, as most programs do.
inline fs::path write_file(const fs::path& path, const std::string& content) {
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

}  // namespace test

#define CHECK_REFUSED(cause, ...) CHECK_SAYS(FileError, cause, __VA_ARGS__)
