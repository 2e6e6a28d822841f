// A camera stores its pixels as the sensor gave them, and notes in the file's EXIF data which way up it was held.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace exif {

/// Reads numbers from bytes that may be damaged. Whatever lies past their end is zero.
struct Bytes {
  std::string_view all;
  bool little_endian = false;

  std::string_view part(size_t offset, size_t size) const { return all.substr(std::min(offset, all.size()), size); }

  size_t number(size_t offset, size_t size) const {
    const std::string_view bytes = part(offset, size);
    if (bytes.size() < size) return 0;
    size_t value = 0;
    for (size_t i = 0; i < size; ++i) {
      value = value << 8 | static_cast<unsigned char>(bytes[little_endian ? size - 1 - i : i]);
    }
    return value;
  }
};

/// A JPEG is a list of segments: 0xff, a marker, and a length that counts itself. The pixels follow "start of scan".
inline std::string_view data_in_jpeg(Bytes file) {
  constexpr size_t fill = 0xff, start_of_scan = 0xda, app1 = 0xe1;
  constexpr std::string_view signature("Exif\0\0", 6);
  for (size_t at = 2; file.number(at, 1) == fill && file.number(at + 1, 1) != start_of_scan;) {
    const size_t marker = file.number(at + 1, 1);
    const size_t length = std::max<size_t>(file.number(at + 2, 2), 2);
    const std::string_view content = file.part(at + 4, length - 2);
    if (marker == app1 && content.starts_with(signature)) return content.substr(signature.size());
    at += marker == fill ? 1 : 2 + length;
  }
  return {};
}

/// A PNG is a list of chunks: a length, a type, the content and a checksum.
inline std::string_view data_in_png(Bytes file) {
  for (size_t at = 8; at < file.all.size(); at += 12 + file.number(at, 4)) {
    if (file.part(at + 4, 4) == "eXIf") return file.part(at + 8, file.number(at, 4));
  }
  return {};
}

/// The orientation of a JPEG or a PNG, from 1 to 8. It is 1, which means upright, if it is missing or damaged.
inline int orientation(std::string_view file) {
  constexpr size_t tiff_signature = 42, orientation_tag = 0x112, short_type = 3, long_type = 4, entry_size = 12;
  const std::string_view data = file.starts_with("\x89PNG") ? data_in_png({file}) : data_in_jpeg({file});
  // The data is a TIFF file. Its first directory is a count, and entries of a tag, a type, a count and a value.
  const Bytes tiff{data, data.starts_with("II")};
  if (tiff.number(2, 2) != tiff_signature) return 1;
  const size_t directory = tiff.number(4, 4);
  for (size_t i = 0; i < tiff.number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * entry_size;
    const size_t type = tiff.number(entry + 2, 2);
    if (tiff.number(entry, 2) != orientation_tag || (type != short_type && type != long_type)) continue;
    const size_t value = tiff.number(entry + 8, type == short_type ? 2 : 4);
    if (value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

}  // namespace exif
