// A sweep is one kernel applied to a box of strided arrays.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/cpu/codegen/loops.hpp>
#include <pleat/cpu/program.hpp>

namespace pleat::PLEAT_DETAIL {

struct Sweep {
  /// The arrays are the output and then the kernel's inputs. There is room for so many that a loop's steps fill whole
  /// vectors.
  static constexpr int capacity = round_up(1 + max_inputs, 8);
  static constexpr int output = 0;
  using Addresses = std::array<Address, capacity>;

  // It is not an aggregate, which g++ would fill with zeros.
  Sweep(const Kernel* of, Address its_constants) : kernel(of), constants(its_constants) {}

  const Kernel* kernel;
  Address constants;
  Addresses data;
  Loops<capacity> results;
  Loops<capacity> taps;
  int64_t period = 0;  // of the innermost taps, if the kernel may slide along them
  bool reads_memory = false;
  bool streams = false;
  bool has_short_splats = false;
  bool adds = false;  // whether it has one more input, for `Block::adds`

  int arrays() const { return 1 + static_cast<int>(kernel->inputs.size()) + (adds ? 1 : 0); }
  int element_size(int array) const {
    return size_of(array == output || array > std::ssize(kernel->inputs) ? kernel->result : kernel->inputs[array - 1]);
  }

  /// Whether the inputs that move along `columns` all step by two elements, and the kernel can take them so.
  bool takes_every_other(const Loop<capacity>& columns) const {
    bool moves = false;
    for (int array = 1; array < arrays() && kernel->every_other; ++array) {
      if (columns.steps[array] != 0 && columns.steps[array] != int64_t{2} * element_size(array)) return false;
      moves = moves || columns.steps[array] != 0;
    }
    return moves;
  }

  /// The first input that reads the same elements as `array` does. That may be itself.
  int first_equal_to(int array, const Loops<capacity>& pieces) const {
    for (int other = 1; other < array; ++other) {
      const auto alike = [&](const Loops<capacity>& loops) {
        return std::all_of(loops.begin(), loops.end(),
                           [&](const auto& loop) { return loop.steps[other] == loop.steps[array]; });
      };
      if (data[other] == data[array] && element_size(other) == element_size(array) && alike(pieces) && alike(results) &&
          alike(taps))
        return other;
    }
    return array;
  }

  /// Makes the input `array` read what `original` does.
  void repeat(int original, int array) {
    data[array] = data[original];
    for (Loops<capacity>* loops : {&results, &taps}) {
      for (Loop<capacity>& loop : *loops) loop.steps[array] = loop.steps[original];
    }
  }

  /// Leaves `loop`, which is one of this sweep's, with `count` rounds from `first` on.
  void narrow(Loop<capacity>& loop, int64_t first, int64_t count) {
    for (int array = 0; array < arrays(); ++array) data[array].offset += first * loop.steps[array];
    loop.extent = count;
  }
};

using SweepLoop = Loop<Sweep::capacity>;

/// Adds a loop along which no array moves yet.
inline void add_still_loop(Loops<Sweep::capacity>& loops, int64_t extent) {
  static SweepLoop still{};  // not const, or g++ would write its zeros with a slow `rep stos`
  loops.push_back(still);
  loops.back().extent = extent;
}

}  // namespace pleat::PLEAT_DETAIL
