// Reading, mapping and replacing files. An error here gives only the cause; `naming_file` adds the rest.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <pleat/io/reader.hpp>
#include <random>
#include <string_view>
#include <system_error>

namespace pleat::detail {

using FilePath = std::filesystem::path;

/// Runs `action`, and puts `subject` before the message of a failure.
auto naming(const std::string& subject, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail<FileError>(subject, ": ", error.what());
  } catch (const std::system_error& error) {
    fail<FileError>(subject, ": ", error.code().message());
  }
}

auto naming_file(const char* operation, const FilePath& path, const auto& action) {
  return naming(text(operation, ": ", path.string()), action);
}

[[noreturn]] inline void fail_with_errno() { throw std::system_error(errno, std::generic_category()); }

/// Makes a system call, again if a signal interrupts it, and throws if it fails.
auto system_call(const auto& function, const auto&... arguments) {
  for (;;) {
    const auto result = function(arguments...);
    if (result >= 0) return result;
    if (errno != EINTR) fail_with_errno();
  }
}

/// An open regular file.
class File {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer before it could be refused.
  explicit File(const FilePath& path, int flags = O_RDONLY)
      : descriptor_{system_call(::open, path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)} {
    system_call(::fstat, descriptor_.number, &status_);
    if (!S_ISREG(status_.st_mode)) fail<FileError>("it is not a regular file");
  }
  File(const File&) = delete;

  /// As it was when the file was opened.
  int64_t size() const { return status_.st_size; }

  /// The bytes from `offset` on. The reader must not outlive the file.
  Reader reader(int64_t offset = 0) const {
    return {size() - offset, [this, offset](void* to, int64_t wanted) mutable {
              const int64_t count = system_call(::pread, descriptor_.number, to, std::min(wanted, longest), offset);
              offset += count;
              return count;
            }};
  }

  /// All of the file as read-only memory, which outlives it.
  std::shared_ptr<void> map() const {
    void* memory = ::mmap(nullptr, size(), PROT_READ, MAP_SHARED, descriptor_.number, 0);
    if (memory == MAP_FAILED) fail_with_errno();
    return {memory, [size = size()](void* start) { ::munmap(start, size); }};
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const size_t count = std::min<size_t>(bytes.size(), longest);
      bytes.remove_prefix(system_call(::write, descriptor_.number, bytes.data(), count));
    }
  }

  /// Waits until what was written is on the disk. A full disk may show only now.
  void sync() const { system_call(::fsync, descriptor_.number); }

 private:
  /// Some systems refuse to move 2 GiB in one call.
  static constexpr int64_t longest = 1 << 30;

  struct Descriptor {
    ~Descriptor() { ::close(number); }
    int number;
  } descriptor_;
  struct stat status_ {};
};

/// Has `fill(temporary)` write an empty file beside `path`, which then takes its place in one step. So a failure leaves
/// the old file whole, and a tensor that is mapped from the old file keeps its values.
void replace_file(const FilePath& path, const auto& fill) {
  namespace fs = std::filesystem;
  const FilePath target = fs::weakly_canonical(path);  // a link stays a link
  const fs::file_status old = fs::status(target);
  if (fs::exists(old)) {
    if (!fs::is_regular_file(old)) fail<FileError>("it is not a regular file");
    system_call(::access, target.c_str(), W_OK);
  }
  std::random_device random;
  const FilePath temporary = target.parent_path() / text(".pleat-", random(), '-', random());
  const File claim(temporary, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    fill(temporary);
    File(temporary).sync();
    fs::rename(temporary, target);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace pleat::detail
