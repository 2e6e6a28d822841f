// Zip archives, through libzip.
#pragma once

#include <zip.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <pleat/io/file.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace pleat::detail {

class ZipArchive {
 public:
  explicit ZipArchive(const FilePath& path, int flags = ZIP_RDONLY) : file_size_(File(path).size()) {
    if (file_size_ == 0 && flags == ZIP_RDONLY) fail<FileError>("it is empty");
    int code = 0;
    archive_.reset(zip_open(path.c_str(), flags, &code));
    if (code == ZIP_ER_NOZIP) fail<FileError>("it is not a zip archive, or it is truncated");
    if (!archive_) {
      zip_error_t error;
      zip_error_init_with_code(&error, code);
      const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> finish(&error, zip_error_fini);
      fail<FileError>(zip_error_strerror(&error));
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> result(zip_get_num_entries(archive_.get(), 0));
    for (size_t index = 0; index < result.size(); ++index) result[index] = status(index).name;
    return result;
  }

  std::optional<uint64_t> find(const std::string& name) const {
    const zip_int64_t index = zip_name_locate(archive_.get(), name.c_str(), 0);
    return index < 0 || name.find('\0') != std::string::npos ? std::nullopt : std::optional<uint64_t>(index);
  }

  /// An entry's content. Reading its last byte also checks its checksum. The reader must not outlive the archive.
  Reader reader(uint64_t index) const {
    const int64_t size = plausible_size(status(index));
    zip_file_t* opened = zip_fopen_index(archive_.get(), index, 0);
    check(opened != nullptr);
    return {size,
            [entry = std::shared_ptr<zip_file_t>(opened, zip_fclose), left = size](void* to, int64_t wanted) mutable {
              const int64_t count = read_some(entry.get(), to, wanted);
              left -= count;
              char extra = 0;
              if (left == 0 && read_some(entry.get(), &extra, 1) > 0) {
                fail<FileError>("it is longer than the archive's directory says");
              }
              return count;
            }};
  }

  /// Adds an entry made of two parts, which must live until `close`.
  void add(const std::string& name, std::string_view front, std::string_view back, bool compress) {
    // libzip would cut either name short without a word.
    if (name.find('\0') != std::string::npos) fail<FileError>("a name in a zip archive cannot hold a null character");
    if (name.size() > UINT16_MAX) fail<FileError>("a name in a zip archive has at most ", UINT16_MAX, " bytes");
    const auto fragment = [](std::string_view part) {
      return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(part.data())), part.size()};
    };
    const std::array parts{fragment(front), fragment(back)};
    zip_source_t* source = zip_source_buffer_fragment(archive_.get(), parts.data(), parts.size(), 0);
    check(source != nullptr);
    const zip_int64_t index = zip_file_add(archive_.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    check(index >= 0);
    constexpr int level = 6;  // zlib's default; libzip's own is the slowest
    check(zip_set_file_compression(archive_.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, level) == 0);
  }

  /// Writes what was added.
  void close() {
    check(zip_close(archive_.get()) == 0);
    static_cast<void>(archive_.release());
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail<FileError>(zip_strerror(archive_.get()));
  }

  zip_stat_t status(uint64_t index) const {
    zip_stat_t entry;
    check(zip_stat_index(archive_.get(), index, 0, &entry) == 0);
    return entry;
  }

  /// The size that the directory claims, unless the file is too small to hold that.
  int64_t plausible_size(const zip_stat_t& entry) const {
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
      fail<FileError>("it is compressed by zip's method ", entry.comp_method, ", and only deflate can be read");
    }
    const uint64_t best_ratio = entry.comp_method == ZIP_CM_DEFLATE ? 1032 : 1;
    const uint64_t packed = std::min<uint64_t>(entry.comp_size, file_size_);
    if (entry.size / best_ratio > packed) {
      fail<FileError>("it claims ", entry.size, " bytes, which the ", packed, " in the archive cannot hold");
    }
    return static_cast<int64_t>(entry.size);
  }

  static int64_t read_some(zip_file_t* entry, void* to, int64_t wanted) {
    const int64_t count = zip_fread(entry, to, wanted);
    if (count < 0) fail<FileError>("it is damaged: ", zip_file_strerror(entry));
    return count;
  }

  int64_t file_size_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

/// An archive without entries is only the end of a directory. libzip deletes the file rather than write that.
inline std::string empty_zip_archive() { return "PK\5\6" + std::string(18, '\0'); }

}  // namespace pleat::detail
