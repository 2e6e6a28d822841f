// safetensors files, as Hugging Face's models come in. It needs the headers of nlohmann/json.
#pragma once

#include <filesystem>
#include <map>
#include <pleat/io/read_tensor.hpp>
#include <pleat/io/safetensors_header.hpp>
#include <pleat/pleat.hpp>
#include <string>
#include <vector>

namespace pleat {

/// The arrays by name, from the header alone.
inline std::map<std::string, ArrayInfo> safetensors_info(const std::filesystem::path& path) {
  return detail::naming_file("safetensors_info", path, [&] {
    const detail::SafetensorsHeader header{detail::File(path)};
    std::map<std::string, ArrayInfo> arrays;
    for (const auto& [name, entry] : header.entries) arrays[name] = entry.array.info();
    return arrays;
  });
}

/// The free text that the header holds beside the arrays.
inline std::map<std::string, std::string> safetensors_metadata(const std::filesystem::path& path) {
  return detail::naming_file("safetensors_metadata", path,
                             [&] { return detail::SafetensorsHeader(detail::File(path)).metadata; });
}

/// One array as a new, contiguous tensor. Elements of another type are converted as `cast` does.
template <class T, int Rank>
Tensor<T, Rank> load_safetensors(const std::filesystem::path& path, const std::string& name) {
  return detail::naming_file("load_safetensors", path, [&] {
    const detail::File file(path);
    const detail::SafetensorsHeader header(file);
    if (!header.entries.contains(name)) {
      std::vector<std::string> names;
      names.reserve(header.entries.size());
      for (const auto& entry : header.entries) names.push_back(entry.first);
      detail::fail_to_find(name, names);
    }
    const auto& entry = header.entries.at(name);
    detail::Reader reader = file.reader(header.data_start + entry.bytes.begin);
    return detail::naming(detail::excerpt(name), [&] { return detail::read_tensor<T, Rank>(reader, entry.array); });
  });
}

/// Writes a file of just these arrays: `save_safetensors(path, {{"weight", w}, {"bias", b}})`. If that fails, an old
/// file of the name is left whole.
inline void save_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors,
                             const std::map<std::string, std::string>& metadata = {}) {
  // The format allows no padding, so the widest types go first and leave every array aligned.
  std::vector<const NamedTensor*> order;
  for (const int size : {8, 4, 2, 1}) {
    for (const NamedTensor& tensor : tensors) {
      if (tensor.values.type->size == size) order.push_back(&tensor);
    }
  }
  detail::naming_file("save_safetensors", path, [&] {
    detail::check_names(tensors);
    const std::string header = detail::SafetensorsHeader::of(order, metadata);
    detail::replace_file(path, [&](const detail::FilePath& temporary) {
      const detail::File file(temporary, O_WRONLY);
      file.write(header);
      for (const NamedTensor* tensor : order) file.write(tensor->values.bytes);
    });
  });
}

}  // namespace pleat
