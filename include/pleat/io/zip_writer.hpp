// Writing zip archives, through libzip.
#pragma once

#include <zip.h>

#include <array>
#include <cstdint>
#include <memory>
#include <pleat/io/file.hpp>
#include <pleat/io/zip_error.hpp>
#include <string>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

class ZipWriter {
 public:
  explicit ZipWriter(const FilePath& path) {
    int code = 0;
    archive_.reset(zip_open(path.c_str(), ZIP_TRUNCATE, &code));
    if (!archive_) ZipError(code).raise();
  }

  /// Adds a member made of two parts, which must live until `close`.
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

  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

/// An archive without members is only the end of a directory. libzip deletes the file rather than write that.
inline std::string empty_zip_archive() { return "PK\5\6" + std::string(18, '\0'); }

}  // namespace pleat::PLEAT_DETAIL
