// NumPy's npy files. Whatever goes wrong is a `FileError` that names the file and the cause.
#pragma once

#include <filesystem>
#include <pleat/io/file.hpp>
#include <pleat/io/named_tensor.hpp>
#include <pleat/io/npy_header.hpp>
#include <pleat/io/read_tensor.hpp>
#include <pleat/io/save_file.hpp>
#include <pleat/pleat.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

/// The two parts of an npy file.
struct NpyImage {
  explicit NpyImage(const HostArray& array)
      : elements(widened_for_numpy(array)), header(npy_header(*elements.type, elements.shape)) {}

  HostArray elements;
  std::string header;

 private:
  /// NumPy has no bfloat16, and a `float` holds each one exactly.
  static HostArray widened_for_numpy(const HostArray& array) {
    if (array.type != stored_type_of<BFloat16>) return array;
    const auto floats = empty<float>(product(array.shape));
    std::copy_n(reinterpret_cast<const BFloat16*>(array.bytes.data()), floats.numel(), floats.data());
    HostArray wide = floats;
    wide.shape = array.shape;
    return wide;
  }
};

template <class T>
void check_mappable(const StoredArray& array, int64_t offset) {
  const char* advice = "; load_npy can read it";
  if (array.type != stored_type_of<T>) {
    fail<FileError>("it holds ", array.type->name, ", which cannot be mapped as ", stored_type_of<T>->name, advice);
  }
  if (array.big_endian) fail<FileError>("it is big-endian, and cannot be mapped", advice);
  if (offset % alignof(T) != 0) fail<FileError>("its elements are not aligned, and cannot be mapped", advice);
}

}  // namespace PLEAT_DETAIL

/// The element type and shape, from the header alone.
inline ArrayInfo npy_info(const std::filesystem::path& path) {
  return detail::naming_file("npy_info", path, [&] {
    const detail::File file(path);
    detail::Reader reader = file.reader();
    return detail::read_npy_header(reader).info();
  });
}

/// The array as a new, contiguous tensor. Elements of another type are converted as `cast` does.
template <class T, int Rank>
Tensor<T, Rank> load_npy(const std::filesystem::path& path) {
  return detail::naming_file("load_npy", path, [&] {
    const detail::File file(path);
    detail::Reader reader = file.reader();
    return detail::read_tensor<T, Rank>(reader, detail::read_npy_header(reader));
  });
}

/// The array as it lies in the file, which is read only where the tensor is, and so may be larger than memory.
/// Its elements must be of type `T`. No other program may shorten the file while the tensor lives.
template <class T, int Rank>
Tensor<const T, Rank> map_npy(const std::filesystem::path& path) {
  return detail::naming_file("map_npy", path, [&] {
    const detail::File file(path);
    detail::Reader reader = file.reader();
    const detail::StoredArray array = detail::read_npy_header(reader);
    const int64_t offset = file.size() - reader.remaining();
    array.check_loadable(Rank);
    detail::check_mappable<std::remove_const_t<T>>(array, offset);
    const std::shared_ptr<void> mapping = file.map();
    const auto* data = reinterpret_cast<const T*>(static_cast<const std::byte*>(mapping.get()) + offset);
    return detail::laid_out<Rank>(array, data, mapping);
  });
}

/// Writes the values of `x`; those of `BFloat16` as float32. If that fails, an old file of the name is left whole.
void save_npy(const std::filesystem::path& path, const Expression auto& x) {
  const detail::NpyImage image(x);
  detail::naming_file("save_npy", path, [&] {
    detail::save_file(path, [&](const detail::FilePath& temporary) {
      const detail::File file(temporary, O_WRONLY);
      file.write(image.header);
      file.write(image.elements.bytes);
    });
  });
}

}  // namespace pleat
