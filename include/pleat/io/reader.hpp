// A run of bytes of known length, read from front to back.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <pleat/core/error.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace pleat::PLEAT_DETAIL {

class Reader {
 public:
  /// Delivers up to so many bytes, and returns their number: 0 at the end.
  using ReadSome = std::function<int64_t(void*, int64_t)>;

  Reader(int64_t size, ReadSome read_some) : remaining_(size), read_some_(std::move(read_some)) {}

  int64_t remaining() const { return remaining_; }

  /// `part` names the bytes for an error.
  void require(const char* part, int64_t size) const {
    if (size > remaining_) {
      fail<FileError>("it is truncated: ", part, " should have ", size, " bytes, but only ", remaining_, " remain");
    }
  }

  void read(const char* part, void* to, int64_t size) {
    require(part, size);
    remaining_ -= size;
    for (int64_t done = 0; done < size;) {
      const int64_t count = read_some_(static_cast<std::byte*>(to) + done, size - done);
      if (count == 0) fail<FileError>("it is truncated: it ends within ", part);
      done += count;
    }
  }

  std::string read_text(const char* part, int64_t size) {
    require(part, size);
    std::string result(size, '\0');
    read(part, result.data(), size);
    return result;
  }

  /// Passes the next `size` bytes to `consume`, a piece at a time.
  void read_pieces(const char* part, int64_t size, const std::function<void(std::string_view)>& consume) {
    constexpr int64_t piece = 1 << 20;
    for (; size > 0; size -= piece) consume(read_text(part, std::min(size, piece)));
  }

  /// Reads a header that follows its own length, a little-endian number of `width` bytes.
  std::string read_header(int width, uint64_t limit) {
    uint64_t size = 0;
    read("the header's length", &size, width);
    if (size > limit) fail<FileError>("its header claims ", size, " bytes, and the limit is ", limit);
    return read_text("the header", static_cast<int64_t>(size));
  }

 private:
  int64_t remaining_;
  ReadSome read_some_;
};

/// The front of a header, as `Reader::read_header` takes it.
inline std::string header_length(int width, uint64_t size) {
  return std::string(reinterpret_cast<const char*>(&size), width);
}

}  // namespace pleat::PLEAT_DETAIL
