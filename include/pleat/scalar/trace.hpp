// The machine that writes a formula down instead of computing it. A GPU's kernels are made from such traces.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <pleat/core/lease.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/recorder.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The result of an instruction. It has all that scalar operations use of a batch. The functions that it names beyond
/// C's are those of cuda/codegen/prelude.hpp.
template <class C>
struct Symbol {
  static constexpr DType type = dtype_of<C>;
  static constexpr bool real = std::is_floating_point_v<C>;
  using Mask = Symbol<bool>;

  Symbol() = default;
  Symbol(std::in_place_t /*tag*/, int instruction) : id(instruction) {}
  explicit Symbol(Scalar auto value) : id(Recorder::add(Instruction::literal, type, to_word(static_cast<C>(value)))) {}

  static Symbol of(const char* form, const auto&... operands) {
    return {std::in_place, Recorder::add(form, type, operands.id...)};
  }

  friend Symbol operator+(Symbol a, Symbol b) { return of(real ? "# + #" : "plus(#, #)", a, b); }
  friend Symbol operator-(Symbol a, Symbol b) { return of(real ? "# - #" : "minus(#, #)", a, b); }
  friend Symbol operator*(Symbol a, Symbol b) { return of(real ? "# * #" : "times(#, #)", a, b); }
  friend Symbol operator/(Symbol a, Symbol b) { return {std::in_place, Recorder::real_quotient(type, a.id, b.id)}; }
  friend Symbol operator&(Symbol a, Symbol b) { return of("# & #", a, b); }
  friend Symbol operator|(Symbol a, Symbol b) { return of("# | #", a, b); }
  friend Symbol operator^(Symbol a, Symbol b) { return of("# ^ #", a, b); }
  friend Symbol operator-(Symbol x) { return of(real ? "-(#)" : "negated(#)", x); }
  friend Mask operator==(Symbol a, Symbol b) { return Mask::of("# == #", a, b); }
  friend Mask operator<(Symbol a, Symbol b) { return Mask::of("# < #", a, b); }
  friend Mask operator<=(Symbol a, Symbol b) { return Mask::of("# <= #", a, b); }
  friend Mask operator>(Symbol a, Symbol b) { return b < a; }

  friend Symbol select(Mask mask, Symbol a, Symbol b) { return of("# ? # : #", mask, a, b); }
  friend Symbol plus(Symbol a, Symbol b) { return a + b; }
  friend Symbol times(Symbol a, Symbol b) { return a * b; }
  friend Symbol over(Symbol a, Symbol b) { return a / b; }
  friend Symbol shifted_left(Symbol x, Symbol count) { return of("shifted_left(#, #)", x, count); }
  friend Symbol shifted_right(Symbol x, Symbol count) { return of("# >> #", x, count); }
  friend Symbol upper_half(Symbol x) { return of("int64(bits(#) >> 32)", x); }
  friend Symbol times_lower_halves(Symbol a, Symbol b) { return of("times_lower_halves(#, #)", a, b); }
  friend Symbol fma(Symbol a, Symbol b, Symbol c) { return of("fma(#, #, #)", a, b, c); }
  friend Symbol root(Symbol a) { return sqrt(a); }
  friend Symbol inverse_root(Symbol a) { return of("rsqrt(#)", a); }
  friend Symbol larger(Symbol a, Symbol b) { return of("larger(#, #)", a, b); }
  friend Symbol smaller(Symbol a, Symbol b) { return of("smaller(#, #)", a, b); }
  friend Symbol confined(Symbol x, Symbol low, Symbol high) { return select(x > low, select(x < high, x, high), low); }
  friend Symbol quotient(Symbol a, Symbol b) { return of("quotient(#, #)", a, b.checked()); }
  friend Symbol modulo(Symbol a, Symbol b) {
    return real ? of("fmod(#, #)", a, b) : of("modulo(#, #)", a, b.checked());
  }
  friend Symbol in_range(const char* operation, Symbol index, Symbol low, Symbol extent) {
    const int name = Recorder::argument(DType::int64, to_word(operation));
    return {std::in_place, Recorder::check("in_range(#, #, #, #)", type, {name, index.id, low.id, extent.id})};
  }
  friend Symbol power(Symbol a, Symbol b) { return of("power(#, #)", a, b); }
  friend Symbol angle(Symbol y, Symbol x) { return of("atan2(#, #)", y, x); }
  friend Symbol abs(Symbol x) { return of(real ? "fabs(#)" : "magnitude(#)", x); }

#define PLEAT_AS_IN_C(name) \
  friend Symbol name(Symbol x) { return of(#name "(#)", x); }
  // clang-format off
  PLEAT_AS_IN_C(floor) PLEAT_AS_IN_C(ceil) PLEAT_AS_IN_C(trunc) PLEAT_AS_IN_C(nearbyint) PLEAT_AS_IN_C(sqrt)
  PLEAT_AS_IN_C(exp) PLEAT_AS_IN_C(expm1) PLEAT_AS_IN_C(log) PLEAT_AS_IN_C(log1p) PLEAT_AS_IN_C(log2)
  PLEAT_AS_IN_C(sin) PLEAT_AS_IN_C(cos) PLEAT_AS_IN_C(tanh) PLEAT_AS_IN_C(erf) PLEAT_AS_IN_C(exp2)
  PLEAT_AS_IN_C(log10)
#undef PLEAT_AS_IN_C

  Symbol checked() const { return {std::in_place, Recorder::check("divisor(#)", type, {id})}; }
  // clang-format on

  int id = 0;
};

/// It has the interface of `Simd`.
struct Tracer {
  template <class C>
  using Register = Symbol<C>;

  template <class C>
  static Symbol<C> splat(C value) {
    return {std::in_place, Recorder::number(dtype_of<C>, to_word(value))};
  }

  template <class Op, class T, class... Cs>
  static Symbol<Compute<T>> apply(Symbol<Cs>... operands) {
    return Op::template apply<T>(operands...);
  }

  template <class To, class From>
  static Symbol<To> convert(Symbol<From> from) {
    if constexpr (std::is_same_v<To, From>) {
      return from;
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      const char* form = sizeof(To) == 4 ? "truncated<int>(#)" : "truncated<int64>(#)";
      return {std::in_place, Recorder::converted(form, dtype_of<To>, from.id)};
    } else {
      return as<To, To>(from);
    }
  }

  template <class To, class From>
  static Symbol<To> bit_cast(Symbol<From> from) {
    constexpr std::array forms{"__float_as_int(#)", "__int_as_float(#)", "__double_as_longlong(#)",
                               "__longlong_as_double(#)"};
    return Symbol<To>::of(forms[(sizeof(To) == 8 ? 2 : 0) + (Floating<To> ? 1 : 0)], from);
  }

  template <class T>
  static Symbol<Compute<T>> narrow(Symbol<Compute<T>> wide) {
    return as<T, Compute<T>>(wide);
  }

 private:
  template <class T, class C>
  static Symbol<C> as(auto x) {
    constexpr std::array casts{"bool(#)",  "uint8(#)", "int8(#)",     "uint16(#)", "int16(#)", "int(#)",
                               "int64(#)", "Half(#)",  "BFloat16(#)", "float(#)",  "double(#)"};
    return {std::in_place, Recorder::converted(casts[static_cast<int>(dtype_of<T>)], dtype_of<C>, x.id)};
  }
};

[[noreturn]] inline int refuse_plain_function() {
  fail<DeviceError>("a function with concrete parameter types runs only on the CPU; for CUDA, write a generic lambda");
}

/// What a formula reads while it is traced.
struct TracedSource {
  template <class T, int I>
  Value<T, Tracer> input() const {
    return {std::in_place, {std::in_place, Recorder::add(Instruction::input, dtype_of<Compute<T>>, I)}};
  }

  template <class T, int C>
  Value<T, Tracer> constant() const {
    return {std::in_place, {std::in_place, Recorder::constant(dtype_of<Compute<T>>, C)}};
  }

  template <class F, int C>
  auto function() const {
    return []<class First, class... Rest>(const First& first, const Rest&... rest) {
      if constexpr (std::is_invocable_v<const F&, First, Rest...>) {
        return Recorder::with_function<F>(C, [&](const F& function) { return function(first, rest...); });
      } else {
        refuse_plain_function();
        return first;
      }
    };
  }
};

/// Whether a generic lambda does anything that can throw, as an integer division does.
template <class... Ts>
bool can_fail(const auto& function) {
  const Lease<Trace> trace;
  const Lease<std::vector<Word>> constants;
  trace->instructions.clear();
  const Recorder recorder(*trace, *constants, 0);
  function(TracedSource{}.input<Ts, 0>()...);
  return std::any_of(trace->instructions.begin(), trace->instructions.end(),
                     [](const Instruction& each) { return each.kind == Instruction::check; });
}

template <class Formula>
[[gnu::cold]] int trace_map() {
  return Formula::template evaluate<0, 0>(TracedSource{}).raw.id;
}

/// One step of a reduction whose formula's constants start at `C`. The total so far is the input after the formula's.
template <class Op, class Formula, int C>
[[gnu::cold]] int trace_reduction() {
  using T = typename Formula::value_type;
  const TracedSource source;
  const auto total = source.input<T, int{Formula::inputs.size()}>();
  return accumulate<Op, Formula, C>(source, total).raw.id;
}

}  // namespace pleat::PLEAT_DETAIL
