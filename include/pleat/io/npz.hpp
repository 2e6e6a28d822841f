// NumPy's npz files, which are zip archives of npy files. Link libzip: `-lzip`.
#pragma once

#include <filesystem>
#include <map>
#include <pleat/io/npy.hpp>
#include <pleat/io/zip.hpp>
#include <string>
#include <vector>

namespace pleat {
namespace detail {

/// An array's name is that of its entry, less this.
inline constexpr std::string_view npy_suffix = ".npy";

inline std::vector<std::string> array_names(const ZipArchive& archive) {
  std::vector<std::string> names;
  for (const std::string& name : archive.names()) {
    if (name.ends_with(npy_suffix)) names.push_back(name.substr(0, name.size() - npy_suffix.size()));
  }
  return names;
}

/// Calls `action(reader, array)` with the reader at the named array's first element.
auto with_array(const ZipArchive& archive, const std::string& name, const auto& action) {
  const std::optional<uint64_t> index = archive.find(text(name, npy_suffix));
  if (!index) fail_to_find(name, array_names(archive));
  return naming(excerpt(name), [&] {
    Reader reader = archive.reader(*index);
    return action(reader, read_npy_header(reader));
  });
}

}  // namespace detail

struct NpzOptions {
  bool compress = false;
};

/// The arrays by name, from their headers alone.
inline std::map<std::string, ArrayInfo> npz_info(const std::filesystem::path& path) {
  return detail::naming_file("npz_info", path, [&] {
    const detail::ZipArchive archive(path);
    std::map<std::string, ArrayInfo> arrays;
    for (const std::string& name : detail::array_names(archive)) {
      arrays[name] =
          detail::with_array(archive, name, [](auto& /*reader*/, const auto& array) { return array.info(); });
    }
    return arrays;
  });
}

/// One array, stored or compressed, as `load_npy` gives it.
template <class T, int Rank>
Tensor<T, Rank> load_npz(const std::filesystem::path& path, const std::string& name) {
  return detail::naming_file("load_npz", path, [&] {
    return detail::with_array(detail::ZipArchive(path), name, detail::read_tensor<T, Rank>);
  });
}

/// Writes a file of just these arrays, each as `save_npy` does: `save_npz(path, {{"x", x}, {"y", x * 2}})`.
inline void save_npz(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors,
                     NpzOptions options = {}) {
  const auto fill = [&](const detail::FilePath& temporary) {
    if (tensors.empty()) return detail::File(temporary, O_WRONLY).write(detail::empty_zip_archive());
    std::vector<detail::NpyImage> images;
    images.reserve(tensors.size());  // the archive points into them
    detail::ZipArchive archive(temporary, ZIP_TRUNCATE);
    for (const auto& [name, values] : tensors) {
      const detail::NpyImage& image = images.emplace_back(values);
      const std::string entry = detail::text(name, detail::npy_suffix);
      detail::naming(detail::excerpt(name),
                     [&] { archive.add(entry, image.header, image.elements.bytes, options.compress); });
    }
    archive.close();
  };
  detail::naming_file("save_npz", path, [&] {
    detail::check_names(tensors);
    detail::replace_file(path, fill);
  });
}

}  // namespace pleat
