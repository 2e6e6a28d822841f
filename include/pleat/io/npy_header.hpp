// The front of an npy file: a signature, a version, and a Python dictionary that describes the array.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <pleat/io/reader.hpp>
#include <pleat/io/stored_array.hpp>
#include <set>
#include <string>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

inline constexpr std::string_view npy_signature = "\x93NUMPY";
inline constexpr uint64_t longest_npy_header = 1 << 20;

/// NumPy writes a type as "f4", but also reads "f" and "float32", which other writers use.
inline const StoredType* find_npy_type(std::string_view code) {
  constexpr std::string_view letters = "?bBhHiIlLqQefd";
  constexpr std::string_view codes = "b1i1u1i2u2i4u4i8u8i8u8f2f4f8";
  if (code.size() == 1 && letters.find(code) != letters.npos) code = codes.substr(2 * letters.find(code), 2);
  const StoredType* type = find_stored_type(&StoredType::npy, code);
  return type != nullptr ? type : find_stored_type(&StoredType::name, code);
}

/// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class NpyDictionary {
 public:
  static StoredArray parse(std::string_view source) { return NpyDictionary(source).dictionary(); }

 private:
  explicit NpyDictionary(std::string_view source) : rest_(source) {}

  StoredArray dictionary() {
    std::set<std::string_view> keys;
    items("{", "}", [&] {
      const std::string_view key = string();
      if (!keys.insert(key).second) fail<FileError>("its header has the key ", excerpt(key), " twice");
      expect(":");
      value_of(key);
    });
    skip_space();
    if (!rest_.empty()) unexpected("its end");
    for (const char* key : {"descr", "fortran_order", "shape"}) {
      if (!keys.contains(key)) fail<FileError>("its header lacks the key '", key, "'");
    }
    return array_;
  }

  void value_of(std::string_view key) {
    if (key == "descr") {
      next_is("[") ? record_type() : plain_type();
    } else if (key == "fortran_order") {
      array_.column_major = accept("True");
      if (!array_.column_major && !accept("False")) unexpected("True or False");
    } else if (key == "shape") {
      items("(", ")", [&] { array_.shape.push_back(extent()); });
    } else {
      fail<FileError>("its header has the unknown key ", excerpt(key));
    }
  }

  void plain_type() {
    std::string_view code = string();
    array_.spelling = code;
    const bool big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    array_.type = find_npy_type(code);
    array_.big_endian = big_endian && array_.type != nullptr && array_.type->size > 1;
    if (code.starts_with('O')) array_.spelling = "pickled Python objects";
  }

  /// Passes over a list of fields. Such an array is not loaded, but a listing should not stop at it.
  void record_type() {
    array_.spelling = "records";
    int depth = 0;
    do {
      if (next_is("'") || next_is("\"")) {
        string();
      } else if (rest_.empty()) {
        unexpected("]");
      } else {
        depth += static_cast<int>(rest_[0] == '[') - static_cast<int>(rest_[0] == ']');
        rest_.remove_prefix(1);
      }
    } while (depth > 0);
  }

  int64_t extent() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{} || value < 0) unexpected("an extent from 0 to 2^59");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2
    return value;
  }

  std::string_view string() {
    accept("u");  // Python 2
    if (!next_is("'") && !next_is("\"")) unexpected("a string");
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) unexpected("a string that ends");
    const std::string_view content = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return content;
  }

  template <class Item>
  void items(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool next_is(std::string_view token) {
    skip_space();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool found = next_is(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(token);
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    const std::string_view found = rest_.substr(0, std::min<size_t>(rest_.find_last_not_of(" \n") + 1, 24));
    fail<FileError>("its header is malformed: expected ", wanted, " at ", found.empty() ? "its end" : excerpt(found));
  }

  std::string_view rest_;
  StoredArray array_;
};

/// Leaves `reader` at the first element, and checks that all of them follow. As in NumPy, anything may come after them.
inline StoredArray read_npy_header(Reader& reader) {
  if (reader.remaining() == 0) fail<FileError>("it is empty");
  const std::string signature = reader.read_text("the signature", std::ssize(npy_signature));
  if (signature.starts_with("PK")) fail<FileError>("it is a zip archive, such as npz, and not an npy file");
  if (signature.starts_with('\x80')) fail<FileError>("it is pickled, and not an npy file");
  if (signature != npy_signature) fail<FileError>("it is not an npy file: it lacks NumPy's signature");
  std::array<uint8_t, 2> version{};
  reader.read("the version", version.data(), 2);
  const auto [major, minor] = version;
  if (major < 1 || major > 3 || minor != 0) {
    fail<FileError>("its format has version ", +major, '.', +minor, ", and only 1.0, 2.0 and 3.0 are known");
  }
  StoredArray array = NpyDictionary::parse(reader.read_header(major == 1 ? 2 : 4, longest_npy_header));
  array.check_size(reader.remaining());
  return array;
}

/// All that comes before the elements, which start at a multiple of 64 bytes so that they can be mapped.
inline std::string npy_header(const StoredType& type, DimsRef shape) {
  std::string extents;
  for (const int64_t extent : shape) extents += std::to_string(extent) + ", ";
  std::string dictionary = text("{'descr': '", type.size == 1 ? '|' : '<', type.npy,
                                "', 'fortran_order': False, 'shape': (", extents, "), }");
  const std::string front = text(npy_signature, '\1', '\0');
  dictionary.append(63 - (front.size() + 2 + dictionary.size()) % 64, ' ') += '\n';
  return front + header_length(2, dictionary.size()) + dictionary;
}

}  // namespace pleat::PLEAT_DETAIL
