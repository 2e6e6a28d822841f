// Makes the loop program of a nest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <pleat/cpu/codegen/tile.hpp>
#include <pleat/cpu/codegen/tile_kinds.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class ProgramWriter final : public Emitter {
 public:
  /// Thrown when the program grows past its limit.
  struct TooLong {};

  ProgramWriter(LoopProgram& program, int64_t most_bytes)
      : program_(program), most_bytes_(most_bytes), reserved_(program.first_bases.back(), 0) {}

  void call(const Call& call, std::span<const CallInput> inputs) override {
    if (program_.bytes() > most_bytes_) throw TooLong{};
    const int64_t first = std::ssize(program_.inputs);
    for (const CallInput& input : inputs) program_.inputs.push_back(input);
    program_.statements.push_back({call, {first, std::ssize(program_.inputs)}, {}, 0});
  }

  Address reserve(int base, int64_t bytes) override {
    reserved_[base] = std::max(reserved_[base], bytes);
    return {base, 0};
  }

  /// The chunks of a reduction mostly repeat one of the last few tables.
  const int64_t* keep(std::span<const int64_t> entries) override {
    auto& tables = program_.tables;
    for (size_t i = tables.size(); i > 0 && i + 8 > tables.size(); --i) {
      if (std::equal(entries.begin(), entries.end(), tables[i - 1]->begin(), tables[i - 1]->end()))
        return tables[i - 1]->data();
    }
    program_.table_bytes += static_cast<int64_t>(entries.size_bytes());
    return tables.emplace_back(std::make_unique<const std::vector<int64_t>>(entries.begin(), entries.end()))->data();
  }

  /// Gives each base that is scratch its place in a thread's memory.
  void lay_out_scratch() {
    constexpr int64_t page = 4096;
    int64_t& end = program_.scratch_bytes;
    for (int base = 0; base < std::ssize(reserved_); ++base) {
      if (reserved_[base] == 0) continue;
      end = reserved_[base] < page ? round_up(end, cache_line)
                                   : round_up(end, page) + stagger(std::ssize(program_.scratch));
      program_.scratch.push_back({base, end});
      end += reserved_[base];
    }
  }

 private:
  std::optional<int64_t> begin_filling(const Contents& contents) override {
    program_.statements.push_back({{nullptr, {}}, {}, contents, 0});
    return std::ssize(program_.statements) - 1;
  }

  std::optional<int64_t> begin_if(Address flag) override {
    program_.statements.push_back({{nullptr, {}, flag}, {}, {}, 0});
    return std::ssize(program_.statements) - 1;
  }

  void end_branch(int64_t mark) override { program_.statements[mark].jump_to = std::ssize(program_.statements); }

  LoopProgram& program_;
  int64_t most_bytes_;
  std::vector<int64_t> reserved_;  // for each base
};

/// The number of the first tile of a kind.
inline int64_t first_tile_of(const LoopProgram& program, int64_t kind) {
  int64_t tile = 0;
  int64_t stride = 1;
  for (const TileAxis& axis : program.axes) {
    tile += axis.first_of_kind(kind % axis.kinds()) * stride;
    kind /= axis.kinds();
    stride *= axis.count;
  }
  return tile;
}

/// A program with its tiles and bases, but no statements.
inline LoopProgram outline_of(const LoopNest& nest, const CpuTarget& target) {
  LoopProgram program{nest.tiles, nest.most_threads(target), nest.cycles};
  number_bases(nest, program);
  TileKinds(nest, program).find();
  return program;
}

inline LoopProgram compile(const LoopNest& nest, const CpuTarget& target) try {
  LoopProgram program = outline_of(nest, target);
  int64_t kinds = 1;
  for (const TileAxis& axis : program.axes) kinds *= axis.kinds();

  const int64_t outline_bytes = program.bytes();
  ProgramWriter writer(program, target.program_bytes);
  TileCompiler::Memory memory;
  TileCompiler compiler(nest, target, program, writer, memory);
  for (int64_t kind = 0; kind < kinds; ++kind) {
    const int64_t first = std::ssize(program.statements);
    compiler.emit(first_tile_of(program, kind));
    program.kinds.push_back({first, std::ssize(program.statements)});
    // The kinds so far show early when all of them would be far too long.
    if ((program.bytes() - outline_bytes) / (kind + 1) > 2 * target.program_bytes / kinds)
      throw ProgramWriter::TooLong{};
  }
  writer.lay_out_scratch();
  // Unlike `shrink_to_fit`, a copy does not hide that memory has run out.
  program.statements = std::vector(program.statements);
  program.inputs = std::vector(program.inputs);
  return program;
} catch (const ProgramWriter::TooLong&) {
  LoopProgram outline = outline_of(nest, target);
  outline.nest = std::make_shared<const LoopNest>(nest);
  return outline;
}

}  // namespace pleat::PLEAT_DETAIL
