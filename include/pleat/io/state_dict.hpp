// From a structure to named arrays and back, whatever the format.
#pragma once

#include <pleat/io/named_tensor.hpp>
#include <pleat/io/stored_array.hpp>
#include <pleat/structure/walk.hpp>
#include <set>
#include <string>
#include <vector>

namespace pleat {

/// How a structure is loaded from a file.
struct LoadOptions {
  /// The dotted name of the part of the file that is loaded, such as "model". Arrays outside it are left alone.
  std::string prefix{};
  /// Whether that part may have arrays for which the structure has no place.
  bool allow_extra = false;
};

namespace PLEAT_DETAIL {

std::vector<NamedTensor> state_dict(const char* operation, const auto& structure) {
  std::vector<NamedTensor> tensors;
  const auto add = [&](const KeyPath& path, const auto& leaf) {
    path.check_set(leaf);
    tensors.push_back({path.name, leaf});
  };
  for_each_leaf({operation}, add, structure);
  return tensors;
}

/// Checks the names and shapes of a file's `arrays` against a structure, from the headers alone.
void check_fit(const auto& structure, const auto& arrays, const LoadOptions& options) {
  std::set<std::string> extra = arrays.names();
  const auto check = [&]<class E>(const KeyPath& path, const E& leaf) {
    static_assert(is_tensor<E>, "pleat: a structure that is loaded must have tensors as its leaves");
    const ArrayInfo array = arrays.info(path.name);
    if (leaf.defined() && Dims(array.shape) != Dims(leaf.shape())) {
      fail<FileError>(excerpt(path.name), " has shape ", Dims(array.shape), ", but ", leaf.shape(), " is needed");
    }
    extra.erase(path.name);
  };
  for_each_leaf({"load", options.prefix}, check, structure);
  if (options.allow_extra) return;
  for (const std::string& name : extra) {
    if (options.prefix.empty() || name.starts_with(options.prefix + '.'))
      fail<FileError>("the structure has no place for ", excerpt(name), "; {.allow_extra = true} would skip it");
  }
}

/// A copy of `structure` whose tensors are read from a file's `arrays`.
auto loaded_like(const auto& structure, const auto& arrays, const LoadOptions& options) {
  check_fit(structure, arrays, options);
  const auto load = [&]<class E>(const KeyPath& path, const E& leaf) -> E {
    return arrays.template load<typename E::value_type, E::rank>(path.name).to(leaf.defined() ? leaf.device() : cpu);
  };
  return map_leaves({"load", options.prefix}, load, structure);
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
