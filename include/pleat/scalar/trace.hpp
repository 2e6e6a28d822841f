// The machine that writes a formula down instead of computing it. A GPU's kernels are made from such traces.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <pleat/scalar/formula.hpp>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat::detail {

struct Instruction {
  enum Kind : uint8_t {
    input,     // number `word` of the formula's inputs
    argument,  // number `word` of the constants
    literal,   // the bits in `word`
    formula,   // `form`
    check,     // `form`, a call that reports a bad operand
  };

  Kind kind;
  DType type;
  /// An expression in C, with a `#` for each operand in turn.
  std::string_view form{};
  std::array<int, 4> operands{};
  Word word = 0;

  bool operator==(const Instruction&) const = default;
};

struct Trace {
  std::vector<Instruction> instructions;  // each after its operands
  int result = 0;
  /// Whether it must be made anew for each evaluation: it adds constants, or a user's function took part.
  bool custom = false;

  bool operator==(const Trace&) const = default;
};

/// While it lives, it takes down what is done to this thread's symbols.
class Recorder {
 public:
  /// The formula's constants start at `slot`. The numbers in a user's function are appended to them.
  Recorder(Trace& trace, std::vector<Word>& constants, int slot)
      : trace_(trace), constants_(constants), slot_(slot), outer_(std::exchange(current, this)) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { current = outer_; }

  [[gnu::noinline]] static int add(Instruction::Kind kind, DType type, Word word) {
    return push({.kind = kind, .type = type, .word = word});
  }

  [[gnu::noinline]] static int add(const char* form, DType type, int a, int b = 0, int c = 0) {
    return push({Instruction::formula, type, form, {a, b, c}});
  }

  static int check(const char* form, DType type, std::array<int, 4> operands) {
    return push({Instruction::check, type, form, operands});
  }

  /// A product and a sum are fused here and not by the GPU's compiler, so that a formula rounds alike wherever it is
  /// used. A difference is never fused: `x * s - amax(x * s)` must be zero at the maximum.
  [[gnu::noinline]] static int real_sum(DType type, int a, int b) {
    for (const auto& [product, other] : {std::pair{b, a}, std::pair{a, b}}) {
      const Instruction& factors = current->trace_.instructions[product];
      if (factors.form == "# * #") return add("fma(#, #, #)", type, factors.operands[0], factors.operands[1], other);
    }
    return add("# + #", type, a, b);
  }

  /// A GPU is slow to convert between reals and integers. A comparison gives one of two literals, and those are
  /// converted instead.
  [[gnu::noinline]] static int converted(const char* form, DType type, int x) {
    const std::vector<Instruction>& all = current->trace_.instructions;
    const auto [mask, a, b, unused] = all[x].operands;
    if (all[x].form != "# ? # : #" || all[a].kind != Instruction::literal || all[b].kind != Instruction::literal)
      return add(form, type, x);
    const int first = add(form, type, a);
    return add("# ? # : #", type, mask, first, add(form, type, b));
  }

  /// A division is a long sequence with a branch. CUDA has a function for the reciprocal of a root, and the reciprocal
  /// of an ordinary constant is known here, from which the rounded quotient follows in three steps.
  [[gnu::noinline]] static int real_quotient(DType type, int a, int b) {
    const Instruction above = current->trace_.instructions[a];
    const Instruction below = current->trace_.instructions[b];
    const Word one = type == DType::float32 ? to_word(1.0F) : to_word(1.0);
    if (above.kind == Instruction::literal && above.word == one && below.form == "sqrt(#)")
      return add("rsqrt(#)", type, below.operands[0]);
    if (below.kind == Instruction::argument && type == DType::float32) {
      const auto divisor = from_word<float>(current->constants_[below.word]);
      if (divisor > 0x1p-30F && divisor < 0x1p60F)
        return add("divided(#, #, #)", type, a, b, argument(type, to_word(1 / divisor)));
    }
    return add("# / #", type, a, b);
  }

  /// A number in a user's function may be a captured one, so it must not become part of the kernel's text.
  [[gnu::noinline]] static int number(DType type, Word bits) {
    return current->in_function_ ? argument(type, bits) : add(Instruction::literal, type, bits);
  }

  static int argument(DType type, Word bits) {
    current->trace_.custom = true;
    current->constants_.push_back(bits);
    return add(Instruction::argument, type, current->constants_.size() - 1);
  }

  static int constant(DType type, int index) { return add(Instruction::argument, type, current->slot_ + index); }

  /// Calls the user's function whose address is constant number `index`.
  template <class Result, class F>
  static Result call(int index, const auto&... values) {
    current->trace_.custom = true;
    const bool outer = std::exchange(current->in_function_, true);
    const Result result((*from_word<const F*>(current->constants_[current->slot_ + index]))(values...));
    current->in_function_ = outer;
    return result;
  }

 private:
  static int push(const Instruction& instruction) {
    current->trace_.instructions.push_back(instruction);
    return static_cast<int>(current->trace_.instructions.size()) - 1;
  }

  static inline thread_local Recorder* current = nullptr;

  Trace& trace_;
  std::vector<Word>& constants_;
  int slot_;
  Recorder* outer_;
  bool in_function_ = false;
};

/// The result of an instruction. It has all that scalar operations use of a batch. The functions that it names beyond
/// C's are those of cuda/prelude.hpp.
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

  friend Symbol operator+(Symbol a, Symbol b) {
    return real ? Symbol(std::in_place, Recorder::real_sum(type, a.id, b.id)) : of("plus(#, #)", a, b);
  }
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
  friend Symbol times(Symbol a, Symbol b) { return a * b; }
  friend Symbol over(Symbol a, Symbol b) { return a / b; }
  friend Symbol root(Symbol a) { return sqrt(a); }
  friend Symbol larger(Symbol a, Symbol b) { return of("larger(#, #)", a, b); }
  friend Symbol smaller(Symbol a, Symbol b) { return of("smaller(#, #)", a, b); }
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
  PLEAT_AS_IN_C(sin) PLEAT_AS_IN_C(cos) PLEAT_AS_IN_C(tanh) PLEAT_AS_IN_C(erf)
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
    } else {
      return as<To, To>(from);
    }
  }

  static Symbol<int32_t> bits_of(Symbol<float> x) { return Symbol<int32_t>::of("__float_as_int(#)", x); }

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
        using Result = std::remove_cvref_t<std::invoke_result_t<const F&, First, Rest...>>;
        return Recorder::call<Result, F>(C, first, rest...);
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
  thread_local Trace trace;
  thread_local std::vector<Word> constants;
  trace.instructions.clear();
  constants.clear();
  const Recorder recorder(trace, constants, 0);
  function(TracedSource{}.input<Ts, 0>()...);
  return std::any_of(trace.instructions.begin(), trace.instructions.end(),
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
  return call<Op, T, 1>(source, total, Formula::template evaluate<0, C>(source)).raw.id;
}

}  // namespace pleat::detail
