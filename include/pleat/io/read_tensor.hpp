// From the bytes of a stored array to a tensor.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <pleat/io/reader.hpp>
#include <pleat/io/stored_array.hpp>
#include <pleat/tensor/stored.hpp>
#include <type_traits>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// As `cast` converts.
template <class To, class From>
To converted(From value) {
  if constexpr (std::is_same_v<To, From> || std::is_same_v<To, bool>) {
    return static_cast<To>(value);
  } else {
    return static_cast<To>(static_cast<Compute<To>>(value));
  }
}

template <class T, size_t Size>
T element_from(std::array<std::byte, Size> bytes, bool big_endian) {
  if (big_endian) std::reverse(bytes.begin(), bytes.end());
  // A file may hold any byte for true, and a `bool` may not.
  return static_cast<T>(std::bit_cast<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>(bytes));
}

template <class From, class To>
void read_elements(Reader& reader, bool big_endian, To* to, int64_t count) {
  if (std::is_same_v<From, To> && !std::is_same_v<To, bool> && !big_endian) {
    return reader.read("the array", to, count * int64_t{sizeof(To)});
  }
  std::vector<std::array<std::byte, sizeof(From)>> chunk;
  for (; count > 0; count -= std::ssize(chunk)) {
    chunk.resize(std::min<int64_t>(count, 1 << 15));
    reader.read("the array", chunk.data(), std::ssize(chunk) * int64_t{sizeof(From)});
    for (const auto& bytes : chunk) *to++ = converted<To>(element_from<From>(bytes, big_endian));
  }
}

template <class To, class... Froms>
void read_elements(Reader& reader, const StoredArray& array, To* to, std::tuple<Froms...> /*types*/) {
  ((array.type == stored_type_of<Froms> ? read_elements<Froms>(reader, array.big_endian, to, product(array.shape))
                                        : void()),
   ...);
}

/// The system may grant more memory than it has, and end the process once that is used.
inline void check_memory(int64_t bytes) {
  const int64_t memory = int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  if (bytes > memory) fail<FileError>("it needs ", bytes, " bytes of memory, and this machine has ", memory);
}

/// The array's elements as they lie at `data`.
template <int Rank, class T>
Tensor<T, Rank> laid_out(const StoredArray& array, T* data, std::shared_ptr<void> owner) {
  Dims order(array.shape);
  if (array.column_major) std::reverse(order.begin(), order.end());
  Dims strides = row_major_strides(order);
  if (array.column_major) std::reverse(strides.begin(), strides.end());
  return adopt("its layout", data, to_shape<Rank>(array.shape), to_shape<Rank>(strides), cpu, std::move(owner));
}

/// Reads an array whose size has been checked into a new, contiguous tensor.
template <class T, int Rank>
Tensor<T, Rank> read_tensor(Reader& reader, const StoredArray& array) {
  using Value = std::remove_const_t<T>;
  array.check_loadable(Rank);
  const int64_t bytes = product(array.shape) * int64_t{sizeof(T)};
  check_memory(bytes);
  const std::shared_ptr<Storage> storage = allocate_storage(bytes, cpu);
  auto* data = reinterpret_cast<Value*>(storage->data);
  read_elements(reader, array, data, StoredTypes{});
  return laid_out<Rank>(array, data, storage).contiguous();
}

}  // namespace pleat::PLEAT_DETAIL
