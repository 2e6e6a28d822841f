// A formula as a list of instructions, and what takes them down.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/core/linkage.hpp>
#include <pleat/scalar/formula.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace pleat::common_detail {

/// This thread's `Recorder`. A GPU's back end may be that of another library than the formula that it traces.
[[gnu::visibility("default")]] inline thread_local void* recorder = nullptr;

}  // namespace pleat::common_detail

namespace pleat::PLEAT_DETAIL {

struct Instruction {
  enum Kind : uint8_t {
    input,     // number `word` of the formula's inputs
    argument,  // number `word` of the constants
    literal,   // the bits in `word`
    formula,   // `form`
    check,     // `form`, a call that reports a bad operand
    output,    // instruction number `word`, as the next of several results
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
      : trace_(trace), constants_(constants), slot_(slot), outer_(std::exchange(common_detail::recorder, this)) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { common_detail::recorder = outer_; }

  PLEAT_ENGINE static int add(Instruction::Kind kind, DType type, Word word);
  PLEAT_ENGINE static int add(const char* form, DType type, int a, int b = 0, int c = 0);
  PLEAT_ENGINE static int check(const char* form, DType type, std::array<int, 4> operands);
  PLEAT_ENGINE static int converted(const char* form, DType type, int x);
  PLEAT_ENGINE static int real_quotient(DType type, int a, int b);
  PLEAT_ENGINE static int number(DType type, Word bits);
  PLEAT_ENGINE static int argument(DType type, Word bits);
  PLEAT_ENGINE static int constant(DType type, int index);

  /// Gives `use` the user's function whose address is constant number `index`.
  template <class F>
  static auto with_function(int index, const auto& use) {
    current().trace_.custom = true;
    const bool outer = std::exchange(current().in_function_, true);
    const auto result = use(*from_word<const F*>(current().constants_[current().slot_ + index]));
    current().in_function_ = outer;
    return result;
  }

 private:
  PLEAT_ENGINE static int push(const Instruction& instruction);

  static Recorder& current() { return *static_cast<Recorder*>(common_detail::recorder); }

  Trace& trace_;
  std::vector<Word>& constants_;
  int slot_;
  void* outer_;
  bool in_function_ = false;
};

}  // namespace pleat::PLEAT_DETAIL

#ifndef PLEAT_PRECOMPILED
#include <pleat/scalar/recording.hpp>
#endif
