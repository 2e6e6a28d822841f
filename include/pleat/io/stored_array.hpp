// What a file's header says about an array, whatever the format.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/core/element.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

static_assert(std::endian::native == std::endian::little, "pleat: files need a little-endian processor");

namespace pleat {

/// An array in a file, as its header describes it.
struct ArrayInfo {
  /// PyTorch's name for the element type, such as "float32"; or the file's own, for a type that pleat cannot load.
  std::string dtype;
  std::vector<int64_t> shape;

  bool operator==(const ArrayInfo&) const = default;
};

namespace PLEAT_DETAIL {

/// An element type that can be loaded, with its name in each format.
struct StoredType {
  std::string_view name;
  std::string_view npy;
  std::string_view safetensors;
  int size;
};

/// Files also hold two types that tensors do not.
using StoredTypes = decltype(std::tuple_cat(ElementTypes{}, std::tuple<uint32_t, uint64_t>{}));

/// In the order of `StoredTypes`.
inline constexpr std::array<StoredType, std::tuple_size_v<StoredTypes>> stored_types{{
    {"bool", "b1", "BOOL", 1},
    {"uint8", "u1", "U8", 1},
    {"int8", "i1", "I8", 1},
    {"uint16", "u2", "U16", 2},
    {"int16", "i2", "I16", 2},
    {"int32", "i4", "I32", 4},
    {"int64", "i8", "I64", 8},
    {"float16", "f2", "F16", 2},
    {"bfloat16", "", "BF16", 2},
    {"float32", "f4", "F32", 4},
    {"float64", "f8", "F64", 8},
    {"uint32", "u4", "U32", 4},
    {"uint64", "u8", "U64", 8},
}};

template <class T>
inline constexpr const StoredType* stored_type_of = &stored_types[index_among<T>(std::type_identity<StoredTypes>{})];

/// The type that `format` calls `spelling`, or null.
inline const StoredType* find_stored_type(std::string_view StoredType::*format, std::string_view spelling) {
  for (const StoredType& type : stored_types) {
    if (!spelling.empty() && type.*format == spelling) return &type;
  }
  return nullptr;
}

/// The start of a file's own text, made fit for a message.
inline std::string excerpt(std::string_view original) {
  constexpr size_t longest = 200;
  std::string result(original.substr(0, longest));
  std::replace_if(
      result.begin(), result.end(), [](unsigned char byte) { return byte < ' '; }, '?');
  return text('\'', result, original.size() > longest ? "...'" : "'");
}

[[noreturn]] inline void fail_on_size(const std::string& content, int64_t needed, int64_t present) {
  fail<FileError>(present < needed ? "it is truncated: " : "it is longer than its header says: ", content, " takes ",
                  needed, " bytes, but there are ", present);
}

struct StoredArray {
  const StoredType* type = nullptr;  // null if it cannot be loaded
  std::string spelling;              // the file's name for the type
  std::vector<int64_t> shape;
  bool big_endian = false;
  bool column_major = false;

  ArrayInfo info() const { return {type != nullptr ? std::string(type->name) : spelling, shape}; }

  // These two are for a known type and a checked shape.
  int64_t bytes() const { return product(shape) * type->size; }
  std::string description() const { return text(type->name, " of shape ", Dims(shape)); }

  /// Refuses a header that describes more bytes than are there.
  void check_size(int64_t present) const {
    if (std::ssize(shape) > max_axes) fail<FileError>("it has ", shape.size(), " axes, and the limit is ", max_axes);
    check_shape("it is too large", shape);
    if (type != nullptr && present < bytes()) fail_on_size(description(), bytes(), present);
  }

  void check_loadable(int rank) const {
    if (type == nullptr) {
      fail<FileError>("its elements are of type ", excerpt(spelling), "; only booleans, integers and ",
                      "floating-point numbers of 16, 32 and 64 bits can be loaded");
    }
    if (std::ssize(shape) != rank) fail<FileError>("it has shape ", Dims(shape), ", not one of rank ", rank);
  }
};

}  // namespace PLEAT_DETAIL
}  // namespace pleat
