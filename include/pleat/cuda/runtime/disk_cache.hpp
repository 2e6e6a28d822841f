// Compiled kernels on disk. Nothing that goes wrong here is an error: the kernel is then compiled again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <pleat/core/linkage.hpp>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// A file holds the whole key, the value, and their checksum. It appears by a rename, so processes need no lock.
struct DiskCache {
  std::filesystem::path folder;  // empty if there is no cache
  int64_t limit;                 // in bytes

  static std::filesystem::path default_folder() {
    if (const char* given = std::getenv("PLEAT_CUDA_CACHE")) return given;
    for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "pleat"}, std::pair{"HOME", ".cache/pleat"}}) {
      const char* base = std::getenv(variable);
      if (base != nullptr && *base != '\0') return std::filesystem::path(base) / below;
    }
    return {};
  }

  std::optional<std::string> find(const std::string& key) const {
    std::error_code ignored;
    const std::filesystem::path path = path_of(key);
    if (folder.empty() || std::filesystem::file_size(path, ignored) > static_cast<uint64_t>(limit)) return std::nullopt;
    std::ostringstream stream;
    stream << std::ifstream(path, std::ios::binary).rdbuf();
    std::string contents = stream.str();
    if (contents.size() <= key.size() + digits || !contents.starts_with(key + '\0')) return std::nullopt;
    const std::string checksum = contents.substr(contents.size() - digits);
    contents.resize(contents.size() - digits);
    if (checksum != digest(contents)) return std::nullopt;
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
    return contents.substr(key.size() + 1);
  }

  /// Returns whether it was written.
  bool store(const std::string& key, const std::string& value) const {
    if (folder.empty()) return false;
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    std::random_device random;
    const std::filesystem::path draft = path_of(key + std::to_string(uint64_t{random()} << 32 | random()));
    const std::string contents = key + '\0' + value;
    std::ofstream file(draft, std::ios::binary);
    file << contents << digest(contents);
    file.close();
    if (file) std::filesystem::rename(draft, path_of(key), error);
    const bool written = file && !error;
    if (!written) std::filesystem::remove(draft, error);
    trim();
    return written;
  }

 private:
  static constexpr size_t digits = 20;
  static constexpr std::string_view extension = ".pleat-kernel";

  static std::string digest(const std::string& bytes) {
    const std::string number = std::to_string(std::hash<std::string>{}(bytes));
    return std::string(digits - number.size(), '0') + number;
  }

  std::filesystem::path path_of(const std::string& key) const { return folder / (digest(key) += extension); }

  /// Removes the kernels that have gone unused the longest, and no other file.
  void trim() const {
    std::vector<std::tuple<std::filesystem::file_time_type, int64_t, std::filesystem::path>> files;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code gone;
      const auto size = static_cast<int64_t>(entry->file_size(gone));
      if (!gone && entry->path().extension() == extension)
        files.emplace_back(entry->last_write_time(gone), size, *entry);
    }
    std::sort(files.rbegin(), files.rend());
    int64_t total = 0;
    for (const auto& [time, size, path] : files) {
      if ((total += size) > limit) std::filesystem::remove(path, error);
    }
  }
};

}  // namespace pleat::PLEAT_DETAIL::gpu
