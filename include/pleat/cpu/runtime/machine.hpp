// Runs loop programs on one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/program.hpp>
#include <pleat/cpu/runtime/scratch.hpp>
#include <pleat/ir/graph.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Machine {
 public:
  /// Sets all the bases. Each cursor starts at its buffer, which is right for calls that were made for the very tile.
  void begin(const Graph& graph, const LoopProgram& program) {
    graph_ = &graph;
    program_ = &program;
    bases_.assign(program.first_bases.back(), 0);
    held_.assign(program.first_bases.back(), {-1, -1});
    set_base(Address::constants, graph.constants.data());
    const std::byte* const scratch = scratch_.reserve(program.scratch_bytes);
    for (const ScratchPlace& place : program.scratch) set_base(place.base, scratch + place.offset);
    move_cursors(Dims(static_cast<int>(program.axes.size()), 0));
  }

  void run_tile(int64_t tile) {
    Dims distances;
    int64_t kind = 0;
    int64_t stride = 1;
    for (const TileAxis& axis : program_->axes) {
      distances.push_back(axis.distance(tile % axis.count));
      kind += axis.kind(tile % axis.count) * stride;
      stride *= axis.kinds();
      tile /= axis.count;
    }
    if (distances != distances_) move_cursors(distances);

    const Range body = program_->kinds[kind];
    for (int64_t next = body.begin; next < body.end;) {
      const Statement& statement = program_->statements[next++];
      if (statement.call.routine != nullptr) {
        run(statement.call, std::span(program_->inputs).subspan(statement.inputs.begin, statement.inputs.size()));
      } else if (statement.contents ? !must_fill(*statement.contents) : !is_set(statement.call.output)) {
        next = statement.jump_to;
      }
    }
  }

  void run(const Call& call, std::span<const CallInput> inputs) const {
    Block block;
    static_cast<BlockShape&>(block) = call.shape;
    block.output = pointer(call.output);
    block.constants = reinterpret_cast<const Word*>(pointer(call.constants));
    for (size_t i = 0; i < inputs.size(); ++i) {
      block.inputs[i] = {pointer(inputs[i].data), inputs[i].row_step, inputs[i].column_step};
      block.plane_steps[i] = inputs[i].plane_step;
    }
    if (!call.may_be_in_place || block.output != pointer(inputs[0].data)) call.routine(block);
  }

  /// Whether scratch lacks these contents. From now on it is taken to have them.
  bool must_fill(const Contents& contents) {
    const Range wanted{value(contents.first), value(contents.last)};
    return std::exchange(held_[contents.base], wanted) != wanted;
  }

  bool is_set(Address flag) const { return *reinterpret_cast<const bool*>(pointer(flag)); }

  void set_base(int base, const void* data) { bases_[base] = reinterpret_cast<intptr_t>(data); }

  void clear() { scratch_.clear(); }

 private:
  int64_t value(Address address) const { return bases_[address.base] + address.offset; }
  std::byte* pointer(Address address) const { return reinterpret_cast<std::byte*>(value(address)); }

  void move_cursors(const Dims& tiles) {
    distances_ = tiles;
    for (const Cursor& cursor : program_->cursors) {
      set_base(cursor.base, cursor.buffer == Cursor::number ? nullptr : graph_->buffers[cursor.buffer]);
      bases_[cursor.base] += dot(tiles, cursor.motion);
    }
  }

  const Graph* graph_ = nullptr;
  const LoopProgram* program_ = nullptr;
  std::vector<int64_t> bases_;
  Dims distances_;           // in tiles, of the cursors from the first tile of a kind
  std::vector<Range> held_;  // for each base
  Scratch scratch_;
};

}  // namespace pleat::PLEAT_DETAIL
