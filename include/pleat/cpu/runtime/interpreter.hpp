// Runs a nest whose program would be too long to keep. Each call runs as soon as the code generator has made it.
#pragma once

#include <cstdint>
#include <pleat/cpu/codegen/tile.hpp>
#include <pleat/cpu/runtime/machine.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Interpreter final : public Emitter {
 public:
  void begin(Machine& machine, const LoopProgram& outline) {
    machine_ = &machine;
    scratch_.resize(std::max<size_t>(scratch_.size(), outline.first_bases.back()));
  }

  void call(const Call& call, std::span<const CallInput> inputs) override { machine_->run(call, inputs); }

  Address reserve(int base, int64_t bytes) override {
    machine_->set_base(base, scratch_[base].reserve(stagger(base) + bytes) + stagger(base));
    return {base, 0};
  }

  const int64_t* keep(std::span<const int64_t> entries) override { return entries.data(); }

  /// Gives the scratch back if nests of many kinds have made it large.
  void clear() {
    int64_t total = 0;
    for (const Scratch& each : scratch_) total += each.size();
    if (total > Scratch::worth_keeping) scratch_.clear();
  }

  TileCompiler::Memory memory;

 private:
  std::optional<int64_t> begin_filling(const Contents& contents) override {
    return machine_->must_fill(contents) ? std::optional<int64_t>(0) : std::nullopt;
  }

  std::optional<int64_t> begin_if(Address flag) override {
    return machine_->is_set(flag) ? std::optional<int64_t>(0) : std::nullopt;
  }

  void end_branch(int64_t /*mark*/) override {}

  Machine* machine_ = nullptr;
  std::vector<Scratch> scratch_;  // for each base
};

}  // namespace pleat::PLEAT_DETAIL
