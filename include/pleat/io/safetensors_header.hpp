// The front of a safetensors file: a JSON object that gives each array's type, shape and range of bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <pleat/core/layout.hpp>
#include <pleat/io/file.hpp>
#include <pleat/io/json.hpp>
#include <pleat/io/named_tensor.hpp>
#include <string>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class SafetensorsHeader {
 public:
  using Metadata = std::map<std::string, std::string>;

  struct Entry {
    StoredArray array;
    Range bytes;  // counted from `data_start`
  };

  std::map<std::string, Entry> entries;
  Metadata metadata;
  int64_t data_start;

  /// Reads the header, and checks all of it against the file's size.
  explicit SafetensorsHeader(const File& file) {
    Reader reader = file.reader();
    parse(naming("it is not a safetensors file, or is damaged", [&] { return reader.read_header(8, longest); }));
    data_start = file.size() - reader.remaining();
    check_ranges(reader.remaining());
  }

  size_t size() const { return entries.size(); }

  /// The header for arrays that follow it in this order, from a multiple of 8 bytes on.
  static std::string of(const std::vector<const NamedTensor*>& tensors, const Metadata& metadata) {
    Json header = Json::object();
    if (!metadata.empty()) header[metadata_key] = metadata;
    size_t offset = 0;
    for (const NamedTensor* tensor : tensors) {
      const auto& [name, values] = *tensor;
      if (name == metadata_key) fail<FileError>("the format keeps the name '", name, "' for itself");
      header[name] = {{"dtype", values.type->safetensors},
                      {"shape", std::vector(values.shape.begin(), values.shape.end())},
                      {"data_offsets", {offset, offset + values.bytes.size()}}};
      offset += values.bytes.size();
    }
    std::string json = explaining("a name or the metadata is not UTF-8", [&] { return header.dump(); });
    json.append(-json.size() % 8, ' ');
    if (json.size() > longest) fail<FileError>("its header needs ", json.size(), " bytes, and the limit is ", longest);
    return header_length(8, json.size()) + json;
  }

 private:
  static constexpr uint64_t longest = 100'000'000;  // the format's own limit
  static constexpr const char* metadata_key = "__metadata__";

  static bool starts_an_object(const std::string& source) {
    const size_t first = source.find_first_not_of(" \t\r\n");
    return first != std::string::npos && source[first] == '{';
  }

  /// Takes each member as the parser finishes it. A whole document would hide a name that comes twice.
  void parse(const std::string& source) {
    using Event = Json::parse_event_t;
    if (!starts_an_object(source)) fail<FileError>("it is not a safetensors file: its header is not a JSON object");
    std::string name;
    const auto visit = [&](int depth, Event event, const Json& value) {
      const bool too_deep = depth > (event == Event::object_start ? 1 : 3);
      if (too_deep) fail<FileError>("its header is nested more deeply than the format allows");
      if (depth == 1 && event == Event::key) name = value;
      const bool finished = event == Event::value || event == Event::object_end || event == Event::array_end;
      if (depth != 1 || !finished) return true;
      naming(excerpt(name), [&] { explaining("its description is malformed", [&] { add(name, value); }); });
      return false;
    };
    explaining("its header is not valid JSON", [&] { return Json::parse(source, visit); });
  }

  void add(const std::string& name, const Json& description) {
    if (name == metadata_key) {
      if (!description.is_null()) description.get_to(metadata);
      return;
    }
    const auto spelling = description.at("dtype").get<std::string>();
    const StoredArray array{find_stored_type(&StoredType::safetensors, spelling), spelling,
                            numbers(description, "shape")};
    const std::vector<int64_t> offsets = numbers(description, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) fail<FileError>("its data_offsets are not a start and an end");
    const int64_t size = offsets[1] - offsets[0];
    array.check_size(size);
    if (array.type != nullptr && size > array.bytes()) fail_on_size(array.description(), array.bytes(), size);
    if (!entries.emplace(name, Entry{array, {offsets[0], offsets[1]}}).second) fail<FileError>("the name comes twice");
  }

  /// The library alone would round a fraction, and wrap a number that is too large.
  static std::vector<int64_t> numbers(const Json& description, const char* key) {
    const Json& list = description.at(key);
    const auto fits = [](const Json& item) { return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX; };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), fits)) {
      fail<FileError>("its ", key, " must be a list of whole numbers from 0 to 2^63");
    }
    return list.get<std::vector<int64_t>>();
  }

  /// The format has each byte belong to just one array.
  void check_ranges(int64_t present) const {
    std::vector<std::pair<int64_t, int64_t>> ranges;
    ranges.reserve(entries.size());
    for (const auto& [name, entry] : entries) ranges.emplace_back(entry.bytes.begin, entry.bytes.end);
    std::sort(ranges.begin(), ranges.end());
    int64_t covered = 0;
    for (const auto& [begin, end] : ranges) {
      if (begin < covered) fail<FileError>("two of its arrays overlap at offset ", begin);
      if (begin > covered) fail<FileError>("none of its arrays covers offset ", covered);
      covered = end;
    }
    if (covered != present) fail_on_size("its data", covered, present);
  }
};

}  // namespace pleat::PLEAT_DETAIL
