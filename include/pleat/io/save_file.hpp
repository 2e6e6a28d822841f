// Saving a file. The result is that of opening the path and writing to it, as NumPy does: links are followed, and the
// file keeps its owner, its permissions and its other names. But the content is first written whole to a temporary
// file, so that a failure leaves the old one as it was.
#pragma once

#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

#include <filesystem>
#include <functional>
#include <optional>
#include <pleat/io/file.hpp>
#include <random>
#include <string>
#include <system_error>

namespace pleat::PLEAT_DETAIL {

/// A new, empty file, which is removed in the end unless it has been renamed.
class TemporaryFile {
 public:
  TemporaryFile(const FilePath& folder, mode_t mode) {
    std::random_device random;
    path_ = folder / text(".pleat-", random(), '-', random());
    const File claim(path_, O_WRONLY | O_CREAT | O_EXCL, mode);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  ~TemporaryFile() { ::unlink(path_.c_str()); }

  const FilePath& path() const { return path_; }

 private:
  FilePath path_;
};

/// Where a chain of symbolic links ends, whether or not a file is there. The links in /proc, to which /dev/stdout
/// leads, stand for open files and not for names, and so it stops at them.
inline FilePath follow_links(FilePath path) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;  // as in Linux
  for (int links = 0; fs::is_symlink(path); ++links) {
    if (links == most_links) throw std::system_error(ELOOP, std::generic_category());
    const FilePath folder = fs::canonical(fs::absolute(path).parent_path());
    if (folder.native().starts_with("/proc/")) break;
    path = folder / fs::read_symlink(path);
  }
  return path;
}

/// Copies the extended attributes, among them the access control list, and returns whether all of them could be.
inline bool copy_extended_attributes([[maybe_unused]] const File& from, [[maybe_unused]] const File& to) {
#ifdef __linux__
  ::fremovexattr(to.descriptor(), "system.posix_acl_access");  // A new file inherits its folder's list.
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t end = ::flistxattr(from.descriptor(), names.data(), names.size());
  for (const char* name = names.data(); name - names.data() < end; name += std::string_view(name).size() + 1) {
    const ssize_t size = ::fgetxattr(from.descriptor(), name, value.data(), value.size());
    if (size < 0 || ::fsetxattr(to.descriptor(), name, value.data(), size, 0) != 0) return false;
  }
#endif
  return true;
}

/// Copies the owner, the group, the attributes and the permissions, and returns whether all of them could be.
inline bool copy_metadata(const File& from, const File& to) {
  const struct stat& status = from.status();
  const bool attributes = copy_extended_attributes(from, to);
  const bool group = ::fchown(to.descriptor(), -1, status.st_gid) == 0;
  const bool owner = ::fchown(to.descriptor(), status.st_uid, -1) == 0;
  return ::fchmod(to.descriptor(), status.st_mode & 07777) == 0 && attributes && group && owner;
}

inline void copy_bytes(Reader from, int64_t size, const File& to) {
  from.read_pieces("the temporary file", size, [&](std::string_view piece) { to.write(piece); });
}

/// Gives `old` the bytes of `content`. What lies past its end goes first, as only that needs room on the disk, and that
/// can be taken back.
inline void overwrite(const File& old, const File& content) {
  const int64_t shared = std::min(old.size(), content.size());
  try {
    system_call(::lseek, old.descriptor(), shared, SEEK_SET);
    copy_bytes(content.reader(shared), content.size() - shared, old);
    old.sync();
  } catch (...) {
    system_call(::ftruncate, old.descriptor(), old.size());
    throw;
  }
  system_call(::lseek, old.descriptor(), 0, SEEK_SET);
  copy_bytes(content.reader(), shared, old);
  system_call(::ftruncate, old.descriptor(), content.size());
  old.sync();
}

/// Writes a file's content to the empty file at the given path.
using FillFile = std::function<void(const FilePath&)>;

/// Saves over `old`, which is open for writing at `target`. Renaming is best, as it takes one step. But a new file
/// cannot stand in for a pipe, a device, a mount point, or a file with other names or with an owner that we may not
/// give it.
inline void save_over(const File& old, const FilePath& target, const FillFile& fill) {
  namespace fs = std::filesystem;
  const FilePath folder = target.parent_path() / ".";
  const bool beside = old.is_regular() && !fs::is_symlink(target) &&
                      ::faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) == 0;
  const TemporaryFile temporary(beside ? folder : fs::temp_directory_path(), 0600);
  fill(temporary.path());
  const File content(temporary.path());
  if (!old.is_regular()) return copy_bytes(content.reader(), content.size(), old);
  if (beside) {
    const bool alike = copy_metadata(old, content) && old.status().st_nlink == 1;
    // A mapped tensor keeps its values, even where that parts the file from its other names.
    if (alike || old.is_mapped()) {
      content.sync();
      if (::rename(temporary.path().c_str(), target.c_str()) == 0) return;
      if (errno != EBUSY) fail_with_errno();  // A mount point gives this error.
    }
  }
  if (old.is_mapped()) fail<FileError>("it cannot be replaced, nor overwritten while it is mapped or locked");
  overwrite(old, content);
}

/// Saves what `fill` writes as the file at `path`.
inline void save_file(const FilePath& path, const FillFile& fill) {
  std::optional<File> old;
  try {
    old.emplace(path, O_WRONLY);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
  }
  const FilePath target = follow_links(path);
  if (old) return save_over(*old, target, fill);
  const TemporaryFile temporary(target.parent_path(), 0666);
  fill(temporary.path());
  File(temporary.path()).sync();
  std::filesystem::rename(temporary.path(), target);
}

}  // namespace pleat::PLEAT_DETAIL
