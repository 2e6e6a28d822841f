// NumPy's npz files, which are zip archives of npy files. Link libzip: `-lzip`.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <pleat/io/array_file.hpp>
#include <pleat/io/header_cache.hpp>
#include <pleat/io/npy.hpp>
#include <pleat/io/zip_reader.hpp>
#include <pleat/io/zip_writer.hpp>
#include <set>
#include <string>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// An array's name is that of its member, less this if it ends so.
inline constexpr std::string_view npy_suffix = ".npy";

/// The arrays of an open npz file. As in NumPy, a member is an array if it starts with the signature of an npy file.
class NpzArrays {
 public:
  static constexpr const char* public_name = "NpzFile";

  explicit NpzArrays(const FilePath& path) : file_(path), archive_(cached_header<ZipReader>(path, file_)) {}

  std::set<std::string> names() const {
    std::set<std::string> names;
    for (const auto& member : archive_->members()) {
      const std::string& name = member.first;
      const size_t suffix = name.ends_with(npy_suffix) ? npy_suffix.size() : 0;
      if (is_array(name)) names.insert(name.substr(0, name.size() - suffix));
    }
    return names;
  }

  bool contains(const std::string& name) const { return is_array(member_for(name)); }

  ArrayInfo info(const std::string& name) const {
    return read(name, [](Reader& reader) { return read_npy_header(reader).info(); });
  }

  template <class T, int Rank>
  Tensor<T, Rank> load(const std::string& name) const {
    return read(name, [](Reader& reader) {
      Tensor<T, Rank> tensor = read_tensor<T, Rank>(reader, read_npy_header(reader));
      // The checksum also covers whatever follows the array.
      reader.read_pieces("the member", reader.remaining(), [](std::string_view /*piece*/) {});
      return tensor;
    });
  }

 private:
  bool has_member(const std::string& member) const { return archive_->members().contains(member); }

  bool is_array(const std::string& member) const {
    if (!has_member(member)) return false;
    if (!archive_->can_read(member)) return member.ends_with(npy_suffix);  // Reading it will then give the cause.
    return naming(excerpt(member), [&] {
      return archive_->read(file_, member, [](Reader& reader) {
        const int64_t size = std::ssize(npy_signature);
        return reader.remaining() >= size && reader.read_text("the signature", size) == npy_signature;
      });
    });
  }

  /// Of the members "x" and "x.npy", NumPy takes the first for the name "x". But the arrays "x" and "x.npy" are saved
  /// as the members "x.npy" and "x.npy.npy", and each must come back under its own name.
  std::string member_for(const std::string& name) const {
    const std::string suffixed = name + std::string(npy_suffix);
    return !has_member(suffixed) || (!name.ends_with(npy_suffix) && is_array(name)) ? name : suffixed;
  }

  template <class Action>
  std::invoke_result_t<Action, Reader&> read(const std::string& name, const Action& action) const {
    const std::string member = member_for(name);
    if (!has_member(member)) fail_to_find(name, names());
    return naming(excerpt(name), [&] { return archive_->read(file_, member, action); });
  }

  File file_;
  std::shared_ptr<ZipReader> archive_;
};

}  // namespace PLEAT_DETAIL

/// An npz file that stays open: `NpzFile file(path); Tensor x = file.load<float, 2>("x");`
using NpzFile = detail::ArrayFile<detail::NpzArrays>;

struct NpzOptions {
  bool compress = false;
};

/// The arrays by name, from their headers alone. Members that are not arrays are left out.
inline std::map<std::string, ArrayInfo> npz_info(const std::filesystem::path& path) {
  return detail::naming_file("npz_info", path, [&] { return detail::list_arrays(detail::NpzArrays(path)); });
}

/// One array, stored or compressed, as `load_npy` gives it.
template <class T, int Rank>
Tensor<T, Rank> load_npz(const std::filesystem::path& path, const std::string& name) {
  return detail::naming_file("load_npz", path, [&] { return detail::NpzArrays(path).load<T, Rank>(name); });
}

/// Writes a file of just these arrays, each as `save_npy` does: `save_npz(path, {{"x", x}, {"y", x * 2}})`.
inline void save_npz(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors,
                     NpzOptions options = {}) {
  const auto fill = [&](const detail::FilePath& temporary) {
    if (tensors.empty()) return detail::File(temporary, O_WRONLY).write(detail::empty_zip_archive());
    std::vector<detail::NpyImage> images;
    images.reserve(tensors.size());  // the archive points into them
    detail::ZipWriter archive(temporary);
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
    detail::save_file(path, fill);
  });
}

}  // namespace pleat
