// Opening, reading, mapping and writing files. An error here gives only the cause; `naming_file` adds the rest.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <pleat/io/reader.hpp>
#include <string_view>
#include <system_error>

namespace pleat::PLEAT_DETAIL {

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
  return naming(operation + (": " + path.string()), action);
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

/// What the system records about a file, by which one can tell that it has changed.
struct FileStamp {
  using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

  explicit FileStamp(const struct stat& status) : device(status.st_dev), inode(status.st_ino), size(status.st_size) {
#ifdef __APPLE__
    written = time_of(status.st_mtimespec);
    changed = time_of(status.st_ctimespec);
#else
    written = time_of(status.st_mtim);
    changed = time_of(status.st_ctim);
#endif
  }

  bool operator==(const FileStamp&) const = default;

  dev_t device;
  ino_t inode;
  int64_t size;
  Time written;  // Programs can set this time, as `cp -p` does.
  Time changed;  // They cannot set this one, but it also moves when the file is renamed or removed.

 private:
  /// A time that is centuries away wraps around, which still tells it from others.
  static Time time_of(timespec time) {
    return Time(std::chrono::nanoseconds(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec));
  }
};

/// An open file.
class File {
 public:
  /// Opens a regular file for reading. Without O_NONBLOCK, a pipe would wait for a writer before it could be refused.
  explicit File(const FilePath& path) : File(path, O_RDONLY | O_NONBLOCK) {
    if (!is_regular()) fail<FileError>("it is not a regular file");
  }

  /// Opens a file of any kind, as `open` does.
  File(const FilePath& path, int flags, mode_t mode = 0666) : descriptor_{open(path, flags, mode)} {
    system_call(::fstat, descriptor(), &status_);
  }
  File(const File&) = delete;

  int descriptor() const { return descriptor_.number; }

  // These four describe the file as it was when it was opened.
  const struct stat& status() const { return status_; }
  FileStamp stamp() const { return FileStamp(status_); }
  int64_t size() const { return status_.st_size; }
  bool is_regular() const { return S_ISREG(status_.st_mode); }

  /// Refuses a file that has been written since it was opened, as its old header would misplace its new arrays.
  void check_unchanged() const {
    struct stat now {};
    system_call(::fstat, descriptor(), &now);
    if (now.st_size != size() || FileStamp(now).written != stamp().written) {
      fail<FileError>("it has been overwritten since it was opened");
    }
  }

  /// Reads up to `wanted` bytes, and returns their number: 0 at the end.
  int64_t read_some(int64_t offset, void* to, int64_t wanted) const {
    return system_call(::pread, descriptor(), to, std::min(wanted, longest), offset);
  }

  /// The bytes from `offset` on. The reader must not outlive the file.
  Reader reader(int64_t offset = 0) const {
    return {size() - offset, [this, offset](void* to, int64_t wanted) mutable {
              const int64_t count = read_some(offset, to, wanted);
              offset += count;
              return count;
            }};
  }

  /// All of the file as read-only memory, which outlives it.
  std::shared_ptr<void> map() const {
    ::flock(descriptor(), LOCK_SH | LOCK_NB);  // The mapping keeps this lock, which `is_mapped` looks for.
    void* memory = ::mmap(nullptr, size(), PROT_READ, MAP_SHARED, descriptor(), 0);
    if (memory == MAP_FAILED) fail_with_errno();
    return {memory, [size = size()](void* start) { ::munmap(start, size); }};
  }

  /// Whether memory that `map` gave for this file is still in use, in any process.
  bool is_mapped() const { return ::flock(descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const size_t count = std::min<size_t>(bytes.size(), longest);
      bytes.remove_prefix(system_call(::write, descriptor(), bytes.data(), count));
    }
  }

  /// Waits until what was written is on the disk. A full disk may show only now.
  void sync() const { system_call(::fsync, descriptor()); }

 private:
  /// Some systems refuse to move 2 GiB in one call.
  static constexpr int64_t longest = 1 << 30;

  static int open(const FilePath& path, int flags, mode_t mode) {
    if (path.native().find('\0') != std::string::npos) fail<FileError>("a path cannot hold a null character");
    return system_call(::open, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
  }

  struct Descriptor {
    ~Descriptor() { ::close(number); }
    int number;
  } descriptor_;
  struct stat status_ {};
};

}  // namespace pleat::PLEAT_DETAIL
