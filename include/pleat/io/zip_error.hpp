// libzip's record of an error.
#pragma once

#include <zip.h>

#include <pleat/core/error.hpp>

namespace pleat::PLEAT_DETAIL {

struct ZipError : zip_error_t {
  explicit ZipError(int code = ZIP_ER_OK) : zip_error_t() { zip_error_init_with_code(this, code); }
  ZipError(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }

  [[noreturn]] void raise() {
    if (zip_error_code_zip(this) == ZIP_ER_NOZIP) fail<FileError>("it is not a zip archive, or it is truncated");
    fail<FileError>(zip_error_strerror(this));
  }
};

}  // namespace pleat::PLEAT_DETAIL
