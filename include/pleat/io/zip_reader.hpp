// Reading zip archives, through libzip.
#pragma once

#include <zip.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <pleat/io/file.hpp>
#include <pleat/io/zip_error.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// An archive's directory. It holds no file, so that it can be kept: each read is lent one with the same content.
class ZipReader {
 public:
  explicit ZipReader(const File& file) : file_(&file), file_size_(file.size()) {
    if (file_size_ == 0) fail<FileError>("it is empty");
    ZipError error;
    zip_source_t* source = zip_source_function_create(serve, this, &error);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (!archive_) {
      zip_source_free(source);
      rethrow_read_failure();
      error.raise();
    }
    for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
      zip_stat_t member;
      check(zip_stat_index(archive_.get(), index, 0, &member) == 0);
      members_[member.name] = member;
    }
  }

  /// The members by name. Appending to an archive can repeat a name, and then the last one counts, as in Python.
  const std::map<std::string, zip_stat_t>& members() const { return members_; }

  size_t size() const { return members_.size(); }

  bool can_read(const std::string& name) const {
    const zip_stat_t& member = members_.at(name);
    return has_known_method(member) && member.encryption_method == ZIP_EM_NONE;
  }

  /// Calls `action` with a reader of the member's content. Reading its last byte also checks its checksum.
  template <class Action>
  std::invoke_result_t<Action, Reader&> read(const File& file, const std::string& name, const Action& action) {
    const std::lock_guard lock(mutex_);
    file.check_unchanged();
    file_ = &file;
    Reader reader = open(members_.at(name));
    return action(reader);
  }

 private:
  /// Answers libzip's requests for the archive's bytes.
  static zip_int64_t serve(void* context, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    ZipReader& self = *static_cast<ZipReader*>(context);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = self.file_size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        return self.serve_bytes(data, static_cast<int64_t>(size));
      case ZIP_SOURCE_SEEK: {
        const int64_t offset = zip_source_seek_compute_offset(self.offset_, self.file_size_, data, size, &self.error_);
        if (offset < 0) return -1;
        self.offset_ = offset;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return self.offset_;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&self.error_, data, size);
      default:  // Opening, closing and freeing have nothing to do.
        return 0;
    }
  }

  /// After one failed read libzip would refuse all later ones, so it is told only that the file ends here.
  int64_t serve_bytes(void* to, int64_t wanted) noexcept {
    try {
      const int64_t count = file_->read_some(offset_, to, wanted);
      offset_ += count;
      return count;
    } catch (const std::system_error&) {
      read_failure_ = std::current_exception();
      return 0;
    }
  }

  void rethrow_read_failure() {
    if (read_failure_) std::rethrow_exception(std::exchange(read_failure_, nullptr));
  }

  void check(bool succeeded) {
    rethrow_read_failure();
    if (!succeeded) fail<FileError>(zip_strerror(archive_.get()));
  }

  Reader open(const zip_stat_t& member) {
    const int64_t size = plausible_size(member);
    zip_file_t* opened = zip_fopen_index(archive_.get(), member.index, 0);
    check(opened != nullptr);
    return {size, [this, stream = std::shared_ptr<zip_file_t>(opened, zip_fclose), left = size](
                      void* to, int64_t wanted) mutable {
              const int64_t count = read_some(stream.get(), to, wanted);
              left -= count;
              char extra = 0;
              if (left == 0 && read_some(stream.get(), &extra, 1) > 0) {
                fail<FileError>("it is longer than the archive's directory says");
              }
              return count;
            }};
  }

  static bool has_known_method(const zip_stat_t& member) {
    return member.comp_method == ZIP_CM_STORE || member.comp_method == ZIP_CM_DEFLATE;
  }

  /// The size that the directory claims, unless the file is too small to hold that.
  int64_t plausible_size(const zip_stat_t& member) const {
    if (!has_known_method(member)) {
      fail<FileError>("it is compressed by zip's method ", member.comp_method, ", and only deflate can be read");
    }
    const uint64_t best_ratio = member.comp_method == ZIP_CM_DEFLATE ? 1032 : 1;
    const uint64_t packed = std::min<uint64_t>(member.comp_size, file_size_);
    if (member.size / best_ratio > packed) {
      fail<FileError>("it claims ", member.size, " bytes, which the ", packed, " in the archive cannot hold");
    }
    return static_cast<int64_t>(member.size);
  }

  int64_t read_some(zip_file_t* stream, void* to, int64_t wanted) {
    const int64_t count = zip_fread(stream, to, wanted);
    rethrow_read_failure();
    if (count < 0) fail<FileError>("it is damaged: ", zip_file_strerror(stream));
    return count;
  }

  std::mutex mutex_;  // libzip serves one thread at a time.
  const File* file_;  // This is valid only during the constructor and `read`.
  int64_t file_size_;
  int64_t offset_ = 0;
  ZipError error_;
  std::exception_ptr read_failure_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
  std::map<std::string, zip_stat_t> members_;
};

}  // namespace pleat::PLEAT_DETAIL
