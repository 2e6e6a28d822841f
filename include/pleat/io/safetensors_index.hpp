// The index of a model that is saved in several safetensors files, which says in which of them each array is:
//
//   {"metadata": {"total_size": 96}, "weight_map": {"head.bias": "model-00002-of-00002.safetensors", ...}}
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <pleat/io/file.hpp>
#include <pleat/io/json.hpp>
#include <set>
#include <string>

namespace pleat::PLEAT_DETAIL {

class SafetensorsIndex {
 public:
  /// For each array, the path of its shard from the index's folder.
  std::map<std::string, std::string> shards;
  /// A value that is not a string is given as JSON.
  std::map<std::string, std::string> metadata;

  explicit SafetensorsIndex(const File& file) {
    if (file.size() > longest) fail<FileError>("it has ", file.size(), " bytes, and an index's limit is ", longest);
    const Json index = parse(file.reader().read_text("the index", file.size()));
    if (!has_object(index, "weight_map")) {
      fail<FileError>("it is not a safetensors index: it has no 'weight_map' from names to files");
    }
    for (const auto& item : index["weight_map"].items()) {
      shards[item.key()] = naming(excerpt(item.key()), [&] { return shard_path(item.value()); });
    }
    if (!has_object(index, "metadata")) return;
    for (const auto& item : index["metadata"].items()) {
      metadata[item.key()] = item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
    }
  }

  size_t size() const { return shards.size(); }

 private:
  static constexpr int64_t longest = 100'000'000;  // as for a header
  static constexpr int deepest = 32;

  static bool has_object(const Json& json, const char* key) { return json.contains(key) && json[key].is_object(); }

  /// The library alone would keep the last of two equal names without a word.
  static Json parse(const std::string& source) {
    std::set<std::string> keys;  // of the top level
    std::set<std::string> names;
    bool in_weight_map = false;
    const auto visit = [&](int depth, Json::parse_event_t event, const Json& value) {
      if (depth > deepest) fail<FileError>("it is nested more than ", deepest, " levels deep");
      if (event != Json::parse_event_t::key || depth > 2) return true;
      const auto key = value.get<std::string>();
      if (depth == 1) in_weight_map = key == "weight_map";
      if (in_weight_map && !(depth == 1 ? keys : names).insert(key).second) {
        fail<FileError>(excerpt(key), ": the name comes twice");
      }
      return true;
    };
    return explaining("it is not valid JSON", [&] { return Json::parse(source, visit); });
  }

  /// An index comes with a downloaded model, so it must not be able to name the user's other files.
  static std::string shard_path(const Json& value) {
    const std::string name = value.is_string() ? value.get<std::string>() : "";
    if (name.empty() || name.find('\0') != std::string::npos) {
      fail<FileError>("its shard must be a file's name, but is ", excerpt(value.dump()));
    }
    const FilePath path = name;
    if (path.has_root_path() || std::find(path.begin(), path.end(), "..") != path.end()) {
      fail<FileError>("its shard ", excerpt(name), " is not a path within the index's folder");
    }
    return name;
  }
};

}  // namespace pleat::PLEAT_DETAIL
