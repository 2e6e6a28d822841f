// The results of a layer without their values, which `torch.compile` asks for with extents that may be symbols.
//
// Making a lazy expression computes nothing, so the layer is called on stand-ins of many shapes. A symbol stays one if
// the results follow it by an `ExtentRule`. A guard fixes any other to its present value, and PyTorch then compiles
// again when that changes.
#pragma once

#include <torch/csrc/utils/pybind.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/interop/extent_rule.hpp>
#include <pleat/interop/torch_layer.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The value that an extent has in the call that is being traced. Only Python tells that without fixing it.
inline int64_t present_value(const c10::SymInt& extent) {
  if (const std::optional<int64_t> plain = extent.maybe_as_int()) return *plain;
  if (!extent.has_hint()) fail("a pleat layer cannot be traced with the extent ", extent, ", which values decide");
  const pybind11::gil_scoped_acquire lock;
  return pybind11::cast(extent).attr("node").attr("hint").cast<int64_t>();
}

class ShapeInference {
  using Extents = std::vector<int64_t>;  // of all results

 public:
  ShapeInference(const TorchLayer& layer, TorchArguments arguments) : layer_(layer), arguments_(arguments) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      Dims& shape = shapes_.emplace_back();
      if (!arguments[index].isTensor()) continue;
      for (const c10::SymInt& extent : arguments[index].toTensor().sym_sizes()) {
        const int64_t value = present_value(extent);
        if (!extent.maybe_as_int()) add_symbol(extent, value, {index, shape.size()});
        shape.push_back(value);
      }
    }
  }

  /// Tensors on the meta device.
  std::vector<at::Tensor> results() const {
    const std::vector<AnyExpression> present = call_on(shapes_);
    const Extents plain = extents_of(present);
    std::vector<c10::SymInt> extents(plain.begin(), plain.end());
    for (const Symbol& symbol : symbols_) {
      if (!express_by(symbol, extents)) symbol.extent.guard_int(__FILE__, __LINE__);
    }
    std::vector<at::Tensor> tensors;
    c10::SymIntArrayRef rest = extents;
    for (const AnyExpression& y : present) {
      tensors.push_back(at::empty_symint(rest.slice(0, y.shape.size()), at::device(at::kMeta).dtype(y.type)));
      rest = rest.slice(y.shape.size());
    }
    return tensors;
  }

 private:
  struct Axis {
    size_t argument;
    int dim;
  };

  /// The symbolic extents that are equal in this call. They are varied together, as the layer may need them equal.
  struct Symbol {
    c10::SymInt extent;
    int64_t value;
    std::vector<Axis> axes;

    /// The rules are tried up to here, and a guard keeps them from being used beyond.
    int64_t limit() const { return std::max(growth * value, value + reach); }

    /// The small values, where borders show, those around the present one, and its multiples. PyTorch's symbols are
    /// never 0 or 1.
    std::set<int64_t> trials() const {
      std::set<int64_t> values;
      for (int64_t n = 2; n <= reach; ++n) values.insert(n);
      for (int64_t n = std::max<int64_t>(value - reach, 2); n <= value + reach; ++n) values.insert(n);
      for (int64_t factor = 2; factor <= growth; ++factor) values.insert(factor * value);
      return values;
    }

    static constexpr int64_t reach = 2 * ExtentRule::longest_step;
    static constexpr int64_t growth = 16;
  };

  void add_symbol(const c10::SymInt& extent, int64_t value, Axis axis) {
    for (Symbol& symbol : symbols_) {
      if (symbol.value == value && symbol.extent == extent) return symbol.axes.push_back(axis);  // a guard
    }
    symbols_.push_back({extent, value, {axis}});
  }

  /// Writes the extents that follow `symbol` as formulas of it. If one has no rule, or already follows another symbol,
  /// it writes none and returns false.
  bool express_by(const Symbol& symbol, std::vector<c10::SymInt>& extents) const {
    std::vector<std::map<int64_t, int64_t>> samples(extents.size());
    for (const int64_t n : symbol.trials()) {
      const Extents found = extents_if(symbol, n).value_or(Extents());
      for (size_t i = 0; i < found.size(); ++i) samples[i][n] = found[i];
    }
    std::vector<c10::SymInt> expressed = extents;
    for (size_t i = 0; i < extents.size(); ++i) {
      const std::optional<ExtentRule> rule = fit_extent_rule(samples[i], symbol.value);
      if (!rule || (rule->scale != 0 && !extents[i].maybe_as_int())) return false;
      if (rule->scale != 0) expressed[i] = (symbol.extent * rule->scale + rule->offset) / rule->step;
    }
    extents = expressed;
    return symbol.extent <= symbol.limit();  // a guard
  }

  /// The extents of all results, if `symbol` were `n` and the layer took that.
  std::optional<Extents> extents_if(const Symbol& symbol, int64_t n) const {
    std::vector<Dims> shapes = shapes_;
    for (const Axis& axis : symbol.axes) shapes[axis.argument][axis.dim] = n;
    try {
      return extents_of(call_on(shapes));
    } catch (const Error&) {
      return std::nullopt;  // A real call throws the same, so no formula is needed for it.
    }
  }

  /// Each tensor is one zero, expanded.
  std::vector<AnyExpression> call_on(const std::vector<Dims>& shapes) const {
    static constexpr int64_t zero = 0;
    static constexpr std::array<int64_t, max_rank> no_strides{};
    return layer_.results(arguments_, [&](const std::string& /*label*/, size_t index) {
      return Foreign{&zero, name_of(arguments_[index].toTensor().scalar_type()), shapes[index], no_strides, cpu, {}};
    });
  }

  static Extents extents_of(const std::vector<AnyExpression>& results) {
    Extents extents;
    for (const AnyExpression& y : results) {
      for (const int64_t extent : y.shape) extents.push_back(extent);
    }
    return extents;
  }

  const TorchLayer& layer_;
  TorchArguments arguments_;
  std::vector<Dims> shapes_;  // of the arguments in this call
  std::vector<Symbol> symbols_;
};

}  // namespace pleat::PLEAT_DETAIL
