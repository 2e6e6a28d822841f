// Kernels that call a routine written by hand. They give it generated functions that read operands and write results.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <pleat/cuda/codegen/kernel_builder.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

/// Some of a stage's axes, outermost first, counted as one.
struct Bundle {
  Dims axes{};
  Dims extents{};

  /// The axes of `stage` in `order` that pass `test`.
  static Bundle of(const Stage& stage, const Dims& order, const auto& test) {
    Bundle bundle;
    for (const int64_t axis : order) {
      if (!test(axis) || stage.extents[axis] == 1) continue;
      bundle.axes.push_back(axis);
      bundle.extents.push_back(stage.extents[axis]);
    }
    return bundle;
  }

  int64_t size() const { return product(extents); }

  void locate(Indices& code, Index number, Point& point) const {
    const Point coordinates = code.unravel(number, extents);
    for (int i = 0; i < axes.size(); ++i) point[axes[i]] = coordinates[i];
  }
};

class RoutineBuilder {
 public:
  explicit RoutineBuilder(Work& work, std::same_as<std::string_view> auto... libraries)
      : code(work, max_elements), evaluator(work, code), launch{.libraries = {libraries...}} {}
  RoutineBuilder(const RoutineBuilder&) = delete;
  RoutineBuilder& operator=(const RoutineBuilder&) = delete;

  RoutineBuilder(Work& work, std::string summary, std::same_as<std::string_view> auto... libraries)
      : RoutineBuilder(work, libraries...) {
    launch.summary = std::move(summary);
  }

  /// A parameter of the functions, which is below `extent`.
  Index index(const std::string& name, int64_t extent) {
    launch.reach(extent);
    return code.variable(name, extent);
  }

  /// Defines a function whose statements are `body`.
  void define(const std::string& name, const std::string& parameters, const std::string& body) {
    launch.body += "  const auto " + name + " = [=](" + parameters + ") {\n" + body + "  };\n";
  }

  /// Defines a function that returns a value, or several as a `Pack`.
  void reader(const std::string& name, const std::string& parameters, DType type, const Ids& values) {
    if (values.size() == 1) return maker(name, parameters, "", values, "");
    maker(name, parameters, text("Pack<", spelling_of(Memory::widened(type)), ", ", values.size(), ">{{"), values,
          "}}");
  }

  /// Defines a function that returns a list of values, with some text around it.
  void maker(const std::string& name, const std::string& parameters, const std::string& opening, const Ids& values,
             const char* closing) {
    const Listing listing(code, values);
    std::string list;
    for (const Id value : values) list += (list.empty() ? "" : ", ") + listing.name(value);
    define(name, parameters, launch.print(code, listing, "    ") + "    return " + opening + list + closing + ";\n");
  }

  /// Defines a function that returns an index.
  void index_maker(const std::string& name, const std::string& parameters, Index result) {
    maker(name, parameters, "Index(", {code.as_value(result)}, ")");
  }

  void writer(const std::string& name, const std::string& parameters, const Ids& stores) {
    define(name, parameters, launch.print(code, Listing(code, stores), "    "));
  }

  /// The name of a temporary that the routine uses in its own way.
  std::string scratch(int buffer) { return code.name_of(code.declare({Parameter::output, DType::int64, buffer})); }

  std::string constant(int index) { return code[code.constant(index, DType::int64)].form; }

  /// Ends the kernel with a call of `routine`. Each argument is text, or a number that comes from a shape.
  Launch call(const std::string& routine, int64_t threads, const auto&... arguments) {
    std::string list;
    ((list += (list.empty() ? "" : ", ") + argument(arguments)), ...);
    launch.body += "  " + routine + '(' + list + ");\n";
    launch.finish(code, threads);
    return launch;
  }

  Memory code;
  Evaluator evaluator;
  Launch launch;

 private:
  static std::string argument(const std::string& text) { return text; }
  std::string argument(int64_t number) {
    launch.reach(2 * number);
    return marked(number);
  }
};

}  // namespace pleat::PLEAT_DETAIL::gpu
