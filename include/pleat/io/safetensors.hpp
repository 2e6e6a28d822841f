// safetensors files, as Hugging Face's models come in. It needs the headers of nlohmann/json.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <pleat/io/array_file.hpp>
#include <pleat/io/header_cache.hpp>
#include <pleat/io/read_tensor.hpp>
#include <pleat/io/safetensors_header.hpp>
#include <pleat/io/safetensors_index.hpp>
#include <pleat/io/save_file.hpp>
#include <pleat/io/state_dict.hpp>
#include <pleat/pleat.hpp>
#include <set>
#include <string>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// The arrays of an open safetensors file, or of the shards that an index names. A shard is open only while it is read,
/// so a model may have any number of them, and need have only those that are used.
class SafetensorsArrays {
 public:
  static constexpr const char* public_name = "SafetensorsFile";

  explicit SafetensorsArrays(const FilePath& path) : file_(path) {
    if (path.extension() == ".json") {
      index_ = cached_header<const SafetensorsIndex>(path, file_);
      // The path is not resolved, because a Hugging Face cache keeps the index's target in another folder.
      folder_ = std::filesystem::absolute(path).parent_path();
    } else {
      header_ = cached_header<const SafetensorsHeader>(path, file_);
    }
  }

  std::set<std::string> names() const { return index_ ? keys_of(index_->shards) : keys_of(header_->entries); }

  bool contains(const std::string& name) const {
    return index_ ? index_->shards.contains(name) : header_->entries.contains(name);
  }

  const std::map<std::string, std::string>& metadata() const { return index_ ? index_->metadata : header_->metadata; }

  ArrayInfo info(const std::string& name) const {
    return read(name, [](Reader& /*reader*/, const StoredArray& array) { return array.info(); });
  }

  template <class T, int Rank>
  Tensor<T, Rank> load(const std::string& name) const {
    return read(name, &read_tensor<T, Rank>);
  }

 private:
  template <class Value>
  static std::set<std::string> keys_of(const std::map<std::string, Value>& map) {
    std::set<std::string> keys;
    for (const auto& entry : map) keys.insert(keys.end(), entry.first);
    return keys;
  }

  /// Calls `action(reader, array)` with the reader at the named array's first element.
  template <class Action>
  std::invoke_result_t<Action, Reader&, StoredArray> read(const std::string& name, const Action& action) const {
    if (!contains(name)) fail_to_find(name, names());
    const auto read_from = [&](const File& file, const SafetensorsHeader& header) {
      if (!header.entries.contains(name)) fail_to_find(name, keys_of(header.entries));
      file.check_unchanged();
      const SafetensorsHeader::Entry& entry = header.entries.at(name);
      Reader reader = file.reader(header.data_start + entry.bytes.begin);
      return naming(excerpt(name), [&] { return action(reader, entry.array); });
    };
    if (!index_) return read_from(file_, *header_);
    const std::string& shard = index_->shards.at(name);
    return naming("its shard " + excerpt(shard), [&] {
      const File file(folder_ / shard);
      return read_from(file, *cached_header<const SafetensorsHeader>(folder_ / shard, file));
    });
  }

  File file_;
  std::shared_ptr<const SafetensorsHeader> header_;  // Just one of these two is set.
  std::shared_ptr<const SafetensorsIndex> index_;
  FilePath folder_;
};

}  // namespace PLEAT_DETAIL

/// A safetensors file that stays open: `SafetensorsFile file(path); Tensor w = file.load<float, 2>("weight");`
/// Here and in the functions below, a path that ends in ".json" is the index of a sharded model.
class SafetensorsFile : public detail::ArrayFile<detail::SafetensorsArrays> {
 public:
  using ArrayFile::ArrayFile;

  /// The free text that the header or the index holds beside the arrays.
  std::map<std::string, std::string> metadata() const { return arrays().metadata(); }
};

/// The arrays by name, from the headers alone.
inline std::map<std::string, ArrayInfo> safetensors_info(const std::filesystem::path& path) {
  return detail::naming_file("safetensors_info", path,
                             [&] { return detail::list_arrays(detail::SafetensorsArrays(path)); });
}

/// The free text that the header or the index holds beside the arrays.
inline std::map<std::string, std::string> safetensors_metadata(const std::filesystem::path& path) {
  return detail::naming_file("safetensors_metadata", path, [&] { return detail::SafetensorsArrays(path).metadata(); });
}

/// One array as a new, contiguous tensor. Elements of another type are converted as `cast` does.
template <class T, int Rank>
Tensor<T, Rank> load_safetensors(const std::filesystem::path& path, const std::string& name) {
  return detail::naming_file("load_safetensors", path,
                             [&] { return detail::SafetensorsArrays(path).load<T, Rank>(name); });
}

/// Replaces each tensor of a structure by the array of its dotted name, on the same device. The shapes must agree,
/// unless the tensor is unset. On any error, the structure is unchanged.
void load_safetensors(const std::filesystem::path& path, detail::Structure auto& structure,
                      const LoadOptions& options = {}) {
  structure = detail::naming_file("load_safetensors", path, [&] {
    return detail::loaded_like(structure, detail::SafetensorsArrays(path), options);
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
    detail::save_file(path, [&](const detail::FilePath& temporary) {
      const detail::File file(temporary, O_WRONLY);
      file.write(header);
      for (const NamedTensor* tensor : order) file.write(tensor->values.bytes);
    });
  });
}

/// The same for the tensors of a structure, under their dotted names: "layers.0.weight".
void save_safetensors(const std::filesystem::path& path, const detail::Structure auto& structure,
                      const std::map<std::string, std::string>& metadata = {}) {
  save_safetensors(path, detail::state_dict("save_safetensors", structure), metadata);
}

}  // namespace pleat
