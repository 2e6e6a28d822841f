// The exceptions that pleat throws, and the one way it throws them.
#pragma once

#include <initializer_list>
#include <pleat/core/linkage.hpp>
#include <sstream>
#include <stdexcept>
#include <string>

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

namespace PLEAT_DETAIL {

/// Anything that a stream can print. Its type is erased, so that each message does not compile a stream of its own.
class Printable {
 public:
  template <class T>
  Printable(const T& value) : value_(&value), print_(&print<T>) {}
  Printable(const char* letters)
      : value_(letters),
        print_([](std::ostream& stream, const void* own) { stream << static_cast<const char*>(own); }) {}
  using Manipulator = std::ios_base& (*)(std::ios_base&);
  Printable(Manipulator change)
      : value_(reinterpret_cast<void*>(change)), print_([](std::ostream& stream, const void* own) {
          stream << reinterpret_cast<Manipulator>(const_cast<void*>(own));
        }) {}

  void print_to(std::ostream& stream) const { print_(stream, value_); }

 private:
  template <class T>
  static void print(std::ostream& stream, const void* value) {
    stream << *static_cast<const T*>(value);
  }

  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

[[gnu::cold, gnu::noinline]] inline std::string joined(std::initializer_list<Printable> parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());  // The program's own may group digits, and this also writes CUDA C++.
  for (const Printable& part : parts) part.print_to(stream);
  return stream.str();
}

template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void throw_joined(std::initializer_list<Printable> parts) {
  throw E(joined(parts));
}

/// `parts`, printed one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  return joined({parts...});
}

/// Throws an `E` with such a message.
template <class E = ShapeError, class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  throw_joined<E>({parts...});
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

}  // namespace PLEAT_DETAIL
}  // namespace pleat
