// Where the code generator sends its calls: into a loop program, or straight to the machine.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/cpu/program.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

class Emitter {
 public:
  virtual void call(const Call& call, std::span<const CallInput> inputs) = 0;

  /// Makes room for `bytes` of scratch at a base. What that held is lost if it has to grow.
  virtual Address reserve(int base, int64_t bytes) = 0;

  /// A table that lasts as long as the calls that use it. `entries` must stay as they are until those are emitted.
  virtual const int64_t* keep(std::span<const int64_t> entries) = 0;

  /// Emits the calls of `fill`, which run unless the scratch already has these contents.
  void fill_unless_held(const Contents& contents, const auto& fill) {
    if (const std::optional<int64_t> mark = begin_filling(contents)) {
      fill();
      end_branch(*mark);
    }
  }

  /// Emits the calls of `use`, which run only if the calls before them have set the `bool` at `flag`.
  void only_if(Address flag, const auto& use) {
    if (const std::optional<int64_t> mark = begin_if(flag)) {
      use();
      end_branch(*mark);
    }
  }

 protected:
  ~Emitter() = default;

  /// These two return nothing if the calls are known not to be needed.
  virtual std::optional<int64_t> begin_filling(const Contents& contents) = 0;
  virtual std::optional<int64_t> begin_if(Address flag) = 0;
  virtual void end_branch(int64_t mark) = 0;
};

}  // namespace pleat::PLEAT_DETAIL
