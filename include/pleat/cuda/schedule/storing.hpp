// What storing a stage costs, and in which type it is stored. Arithmetic on 16-bit floats is done in `float`, so many
// stages of that type fit in half its bytes. A product that reads them as such stays on the tensor cores.
#pragma once

#include <algorithm>
#include <pleat/cuda/codegen/formulas.hpp>
#include <pleat/cuda/schedule/work.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// A product that cannot be fused has to be stored, however large it is. So a stage may be as large as any before it.
inline bool has_room(const Work& work, int id) {
  const Stage& stage = work.stages[id];
  const auto is_as_large = [&](const Stage& other) { return other.is_gemm() && other.size() >= stage.size(); };
  return work.temporaries.is_ordinary(stage) ||
         std::any_of(work.stages.begin(), work.stages.begin() + id + 1, is_as_large);
}

/// Whether fusion may choose to store a stage. A map is cheap to repeat, and gets no more than the ordinary room.
inline bool is_storable(const Work& work, int id) {
  const Stage& stage = work.stages[id];
  if (stage.stored() || stage.kind == StageKind::iota) return false;
  return stage.is_gemm() || stage.taps() > 1 ? has_room(work, id) : work.temporaries.is_ordinary(stage);
}

/// Whether a stage is a map whose values are all ones that a 16-bit `type` holds.
inline bool gives_rounded(Work& work, const Stage& stage, DType type) {
  if (!stage.is_map() || stage.kernel->reduces()) return false;
  Memory code(work, max_elements);
  Ids inputs;
  for (const Access& operand : stage.operands) {
    const DType given = work.stages[operand.source].type;
    const Id input = code.name(register_type(given), text("input", inputs.size()));
    inputs.push_back(given == type ? code.formula(Type::float32, Memory::rounding_to(type), {input}) : input);
  }
  return code.is_rounded(play(code, work.trace(*stage.kernel, stage.slot), inputs, [] { return nowhere; }), type);
}

/// Whether nothing sees the stage `id` before it has been rounded to a 16-bit `type`.
inline bool is_only_read_rounded(Work& work, int id, DType type) {
  const auto rounds_it = [&](const Stage& reader) {
    const auto is_it = [&](const Access& access) { return access.source == id; };
    if (std::none_of(reader.operands.begin(), reader.operands.end(), is_it)) return true;
    if (reader.kind != StageKind::compute) return false;
    const Trace& trace = work.trace(*reader.kernel, reader.slot);
    std::vector<bool> is_unrounded;  // for each instruction
    for (const Instruction& each : trace.instructions) {
      const auto count = std::count(each.form.begin(), each.form.end(), '#');
      const bool reads_it = std::any_of(each.operands.begin(), each.operands.begin() + count,
                                        [&](int operand) { return is_unrounded[operand]; });
      const bool rounds = each.form == Memory::rounding_to(type);
      // A choice passes an error on, but arithmetic may make it larger.
      if (reads_it && !rounds && each.form != "# ? # : #") return false;
      const bool is_input = each.kind == Instruction::input && each.word < reader.operands.size();
      is_unrounded.push_back(is_input ? is_it(reader.operands[each.word]) : reads_it && !rounds);
    }
    return !is_unrounded[trace.result];
  };
  const bool is_output = work.stages[id].stored() && !work.temporaries.holds(work.stages[id]);
  return !is_output && std::all_of(work.stages.begin(), work.stages.end(), rounds_it);
}

/// The narrowest type in which the stage `id` can be stored without a change to any result.
inline DType narrowest_type(Work& work, int id) {
  const Stage& stage = work.stages[id];
  if (stage.type != DType::float32) return stage.type;
  for (const DType type : {DType::float16, DType::bfloat16}) {
    // cuBLASLt rounds a product only to the type of its operands.
    const auto is_narrow = [&](const Access& operand) {
      return gives_rounded(work, work.stages[operand.source], type);
    };
    if (stage.is_gemm() ? std::all_of(stage.operands.begin(), stage.operands.end(), is_narrow) &&
                              is_only_read_rounded(work, id, type)
                        : gives_rounded(work, stage, type))
      return type;
  }
  return stage.type;
}

inline void store(Work& work, int id) { work.temporaries.store(work.stages[id], narrowest_type(work, id)); }

inline int64_t narrowest_bytes(Work& work, int id) {
  return work.stages[id].size() * size_of(narrowest_type(work, id));
}

/// In instructions, for the launch that writes a temporary and for reading it back.
inline double cost_of_storing(const GpuTarget& target, int64_t bytes) {
  return target.launch_cost + 2 * target.byte_cost * static_cast<double>(bytes);
}

}  // namespace pleat::PLEAT_DETAIL::gpu
