// One kernel applied to a box of strided arrays, and the calls that do so when the arrays are as the kernel wants them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/loops.hpp>
#include <pleat/cpu/tapes.hpp>
#include <pleat/plan/kernel.hpp>
#include <vector>

namespace pleat::detail {

struct Sweep {
  /// The arrays are the output and then the kernel's inputs. A loop's steps are whole vectors.
  static constexpr int capacity = round_up(1 + max_inputs, 8);
  static constexpr int output = 0;
  using Addresses = std::array<std::byte*, capacity>;

  // Not an aggregate, which g++ would fill with zeros.
  Sweep(const Kernel* of, const Word* its_constants) : kernel(of), constants(its_constants) {}

  const Kernel* kernel;
  const Word* constants;
  Addresses data;
  Loops<capacity> results;
  Loops<capacity> taps;
  bool reads_memory = false;
  bool streams = false;

  int arrays() const { return 1 + static_cast<int>(kernel->inputs.size()); }
  int element_size(int array) const { return size_of(array == output ? kernel->result : kernel->inputs[array - 1]); }

  /// Whether the inputs that move along `columns` all step by two elements, and the kernel can take them so.
  bool takes_every_other(const Loop<capacity>& columns) const {
    bool moves = false;
    for (int array = 1; array < arrays() && kernel->every_other; ++array) {
      if (columns.steps[array] != 0 && columns.steps[array] != int64_t{2} * element_size(array)) return false;
      moves = moves || columns.steps[array] != 0;
    }
    return moves;
  }

  /// Leaves `loop`, which is one of this sweep's, with `count` rounds from `first` on.
  void narrow(Loop<capacity>& loop, int64_t first, int64_t count) {
    for (int array = 0; array < arrays(); ++array) data[array] += first * loop.steps[array];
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

/// Runs sweeps whose innermost loop is at least a vector long, and has the steps that a `Block` allows.
class KernelCalls {
 public:
  void prepare(const Sweep& sweep) {
    kernel_ = sweep.kernel;
    inputs_ = sweep.arrays() - 1;
    outer_ = sweep.results;
    coalesce(outer_);
    const SweepLoop columns = pop_loop(outer_);
    const SweepLoop rows = take_rows(columns);
    block_.rows = rows.extent;
    block_.columns = columns.extent;
    block_.output_row_step = rows.steps[Sweep::output];
    block_.constants = sweep.constants;
    block_.reads_memory = sweep.reads_memory;
    block_.streams = sweep.streams;
    block_.every_other = sweep.takes_every_other(columns);
    for (int i = 0; i < inputs_; ++i) block_.inputs[i] = {nullptr, rows.steps[array_of(i)], columns.steps[array_of(i)]};

    block_.taps = count_points(sweep.taps);
    const int64_t entries = block_.taps * std::max(inputs_, 1);
    if (std::ssize(tap_offsets_) < entries) tap_offsets_.resize(entries);
    block_.tap_offsets = tap_offsets_.data();
    // Each loop repeats the table of the loops inside it.
    int64_t* const table = tap_offsets_.data();
    for (int i = 0; i < inputs_; ++i) {
      table[i] = 0;
      int64_t filled = inputs_;
      for (int loop = sweep.taps.size() - 1; loop >= 0; filled *= sweep.taps[loop--].extent) {
        const int64_t step = sweep.taps[loop].steps[array_of(i)];
        const int64_t end = filled * sweep.taps[loop].extent;
        for (int64_t first = i; first < filled; first += inputs_) {
          for (int64_t at = first + filled, offset = table[first]; at < end; at += filled) table[at] = offset += step;
        }
      }
    }
  }

  void operator()(const Sweep::Addresses& data) {
    Tapes* const tapes = Tapes::recording();
    for_each_point(outer_, [&](const auto& offsets) {
      block_.output = data[Sweep::output] + offsets[Sweep::output];
      for (int i = 0; i < inputs_; ++i) block_.inputs[i].data = data[array_of(i)] + offsets[array_of(i)];
      if (tapes != nullptr) tapes->add(*kernel_, block_);
      kernel_->run(block_);
    });
  }

 private:
  /// A sum of products loads its last factor once for several vectors, if that rests along the columns or the rows. So
  /// it prefers such a loop.
  SweepLoop take_rows(const SweepLoop& columns) {
    swapped_ = kernel_->multiply != nullptr && columns.steps[1] == 0 && columns.steps[2] != 0;
    for (int i = outer_.size() - 1; i >= 0 && kernel_->multiply != nullptr; --i) {
      for (const int factor : {2, 1}) {
        if (outer_[i].steps[factor] != 0 || outer_[i].extent < (columns.steps[factor] == 0 ? 4 : 7)) continue;
        swapped_ = factor == 1;
        return outer_.erase(i);
      }
    }
    return pop_loop(outer_);
  }

  int array_of(int input) const { return swapped_ ? 2 - input : 1 + input; }

  const Kernel* kernel_ = nullptr;
  bool swapped_ = false;
  int inputs_ = 0;
  Loops<Sweep::capacity> outer_;
  Block block_{};
  std::vector<int64_t> tap_offsets_;
};

}  // namespace pleat::detail
