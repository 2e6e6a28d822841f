// From expressions to the bytes that a file stores.
#pragma once

#include <memory>
#include <pleat/io/stored_array.hpp>
#include <pleat/tensor/tensor.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// An expression's values on the CPU in row-major order, with its element type and rank as data.
struct HostArray {
  template <Expression E>
  HostArray(const E& x) : type(stored_type_of<typename E::value_type>) {
    const auto values = x.to(cpu).contiguous();
    shape.append(values.shape());
    bytes = {reinterpret_cast<const char*>(values.data()), static_cast<size_t>(values.numel() * type->size)};
    owner = Trees::of(values).storage;
  }

  const StoredType* type;
  Dims shape;
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

}  // namespace PLEAT_DETAIL

/// One of a file's arrays, written `{"name", expression}`. The name is UTF-8, and the expression is evaluated here.
struct NamedTensor {
  std::string name;
  detail::HostArray values;
};

namespace PLEAT_DETAIL {

inline void check_names(const std::vector<NamedTensor>& tensors) {
  std::set<std::string_view> seen;
  for (const NamedTensor& tensor : tensors) {
    if (!seen.insert(tensor.name).second) fail<FileError>("the name ", excerpt(tensor.name), " is given twice");
  }
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
