// What the formats that hold many named arrays have in common.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <pleat/io/file.hpp>
#include <pleat/io/stored_array.hpp>
#include <pleat/tensor/tensor.hpp>
#include <set>
#include <string>
#include <utility>

namespace pleat::PLEAT_DETAIL {

[[noreturn]] inline void fail_to_find(const std::string& name, const std::set<std::string>& names) {
  constexpr size_t shown = 5;
  std::string list = names.empty() ? "none" : "";
  auto next = names.begin();
  for (size_t i = 0; i < std::min(names.size(), shown); ++i) list += text(i > 0 ? ", " : "", excerpt(*next++));
  if (names.size() > shown) list += text(" and ", names.size() - shown, " more");
  fail<FileError>("it has no array named ", excerpt(name), "; it has ", list);
}

std::map<std::string, ArrayInfo> list_arrays(const auto& arrays) {
  std::map<std::string, ArrayInfo> list;
  for (const std::string& name : arrays.names()) list[name] = arrays.info(name);
  return list;
}

/// An open file of named arrays, whose format `Arrays` knows. Copies share the file, and threads may share one object.
/// If the file is replaced or removed, this still reads the one that it opened.
template <class Arrays>
class ArrayFile {
 public:
  explicit ArrayFile(std::filesystem::path path) : path_(std::move(path)) {
    arrays_ = naming_file(Arrays::public_name, path_, [&] { return std::make_shared<const Arrays>(path_); });
  }

  /// The arrays by name, from the headers alone.
  std::map<std::string, ArrayInfo> info() const {
    return naming_file(Arrays::public_name, path_, [&] { return list_arrays(arrays()); });
  }

  /// The element type and shape of one array.
  ArrayInfo info(const std::string& name) const {
    return naming_file(Arrays::public_name, path_, [&] { return arrays().info(name); });
  }

  bool contains(const std::string& name) const {
    return naming_file(Arrays::public_name, path_, [&] { return arrays().contains(name); });
  }

  /// One array as a new, contiguous tensor. Elements of another type are converted as `cast` does.
  template <class T, int Rank>
  Tensor<T, Rank> load(const std::string& name) const {
    return naming_file(Arrays::public_name, path_, [&] { return arrays().template load<T, Rank>(name); });
  }

 protected:
  const Arrays& arrays() const { return *arrays_; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<const Arrays> arrays_;
};

}  // namespace pleat::PLEAT_DETAIL
