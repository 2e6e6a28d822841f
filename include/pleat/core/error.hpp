// The exceptions that pleat throws, and the one way it throws them.
#pragma once

#include <pleat/core/linkage.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace pleat {

/// The base of all of pleat's exceptions. A message names the operation and the values at fault.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A bad shape, axis, size or step. It is thrown when the expression is built.
struct ShapeError : Error {
  using Error::Error;
};

/// An index out of range.
struct IndexError : Error {
  using Error::Error;
};

/// A device that is missing, full, or not the one that the other operands are on.
struct DeviceError : Error {
  using Error::Error;
};

/// A file that cannot be read or written.
struct FileError : Error {
  using Error::Error;
};

namespace detail {

template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// Throws an `E` whose message is `parts`, printed one after another.
template <class E = ShapeError, class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  throw E(text<std::decay_t<const Parts>...>(parts...));
}

/// Makes a `static_assert` wait until its template is used.
template <class...>
inline constexpr bool never = false;

/// Makes the templates that take `value` wait until `Parameter` is known. Else each file that includes them would
/// instantiate them, used or not.
template <class Parameter>
constexpr auto later(auto value) {
  return value;
}

}  // namespace detail
}  // namespace pleat
