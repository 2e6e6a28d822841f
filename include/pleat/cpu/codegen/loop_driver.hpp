// The loop driver emits any sweep, by bringing its arrays into the form that kernels want, a piece at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/codegen/copy.hpp>
#include <pleat/cpu/codegen/kernel_calls.hpp>
#include <pleat/cpu/codegen/packing.hpp>
#include <pleat/cpu/codegen/region.hpp>
#include <pleat/cpu/codegen/sweep.hpp>
#include <pleat/cpu/kernels/sums.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The sweep, as yet without loops, that merges partial results of a reduction. Those of a map's kernel are sums.
inline Sweep merging_sweep(const Kernel& kernel, Address constants) {
  return kernel.reduces() ? Sweep(kernel.merge, constants) : Sweep(&real_sum_kernel(kernel.result), zero_words());
}

class LoopDriver {
 public:
  /// `table` is working memory.
  LoopDriver(Emitter& out, int64_t pack_bytes, std::vector<int64_t>& table)
      : out_(out), pack_bytes_(pack_bytes), table_(table) {}

  /// Emits a sweep with one result in each lane. Like the next, it uses the sweep up.
  void across_results(Sweep& sweep) {
    coalesce(sweep.results);
    if (sweep.period == 0) coalesce(sweep.taps);
    if (const Kernel* other = sweep.kernel->unnarrowed; other != nullptr && !sweep.results.empty()) {
      const int64_t row = sweep.results.back().extent;
      if (other->width <= row && row < sweep.kernel->width) sweep.kernel = other;
    }
    group_short_rows(sweep);
    const Packing packing(sweep);
    if (packing.all_direct()) return KernelCalls(out_, sweep, table_).emit(sweep.data);
    const Loops<Sweep::capacity> pieces = cut_into_pieces(sweep, packing.piece(pack_bytes_));

    const Sweep::Addresses given = sweep.data;
    std::array<int, Sweep::capacity> originals;
    for (int array = 0; array < sweep.arrays(); ++array) originals[array] = sweep.first_equal_to(array, pieces);
    for (int array = 0; array < sweep.arrays(); ++array) {
      if (originals[array] != array) {
        sweep.repeat(originals[array], array);
      } else if (packing.route(array) != Route::direct) {
        prepare_buffer(sweep, packing, array);
      }
    }
    sweep.reads_memory = false;
    sweep.has_short_splats = packing.has_short_splats();
    sweep.streams = sweep.streams && packing.route(Sweep::output) == Route::direct;
    if (packing.padded()) widen_to_a_vector(sweep, packing);
    KernelCalls calls(out_, sweep, table_);

    for_each_point(pieces, [&](const auto& offsets) {
      for (int array = 0; array < sweep.arrays(); ++array) {
        const Address data = given[array] + offsets[array];
        if (packing.route(array) == Route::direct) {
          sweep.data[array] = data;
        } else if (array != Sweep::output && originals[array] == array &&
                   std::exchange(buffers_[array].holds, data) != data) {
          if (packing.padded() && packing.route(array) == Route::packed)
            buffers_[array].fill.emit(out_, data, sweep.data[array]);
          buffers_[array].copy.emit(out_, data, sweep.data[array]);
        }
      }
      calls.emit(sweep.data);
      if (packing.route(Sweep::output) != Route::direct) {
        buffers_[Sweep::output].copy.emit(out_, sweep.data[Sweep::output],
                                          given[Sweep::output] + offsets[Sweep::output]);
      }
    });
  }

  /// Emits a reduction with adjacent taps in the lanes. Each lane gets a partial result, and a second sweep merges
  /// them.
  void along_taps(Sweep& sweep) {
    constexpr int64_t most_results = 128;
    coalesce(sweep.results);
    coalesce(sweep.taps);
    const int64_t results = count_points(sweep.results);
    if (count_points(sweep.taps) < sweep.kernel->width) return across_results(sweep);
    if (results <= most_results) return through_partials(sweep);

    const int64_t extent = sweep.results[0].extent;
    const int64_t count = std::max<int64_t>(most_results / (results / extent), 1);
    for (int64_t first = 0; first < extent; first += count) {
      Sweep part = sweep;
      part.narrow(part.results[0], first, std::min(count, extent - first));
      along_taps(part);
    }
  }

 private:
  struct Buffer {
    Copier copy;
    Copier fill;                   // gives the unused lanes a real element, so that they cannot make the kernel fail
    std::optional<Address> holds;  // the piece that was packed last
  };

  /// Groups short rows that follow one another, as pixels do, if their weights repeat for each. A group fills
  /// whole vectors, so the weights need to be packed for just one group.
  void group_short_rows(Sweep& sweep) {
    const int count = sweep.results.size();
    const int64_t width = sweep.kernel->width;
    if (count < 2 || sweep.taps.empty() || sweep.results.back().extent >= width) return;
    const SweepLoop row = sweep.results.back();
    SweepLoop& rows = sweep.results[count - 2];
    for (int array = 0; array < sweep.arrays(); ++array) {
      const int64_t size = sweep.element_size(array);
      if (rows.steps[array] != 0 && (row.steps[array] != size || rows.steps[array] != size * row.extent)) return;
    }
    const int64_t group = round_up(ceil_div(4 * width, row.extent), width / std::gcd(width, row.extent));
    if (rows.extent < 2 * group) return;
    if (const int64_t left_over = rows.extent % group; left_over != 0) {
      // The last group overlaps the one before it, unless that would add to a result twice.
      const int64_t last_rows = sweep.adds ? left_over : group;
      Sweep last = sweep;
      last.narrow(last.results[count - 2], rows.extent - last_rows, last_rows);
      across_results(last);
    }
    const SweepLoop groups = rows.by(group, rows.extent / group);
    rows.extent = group;
    sweep.results.insert(0, groups);
  }

  /// Shrinks the sweep to its first piece and returns the loops over the pieces. It emits what is left over at once.
  Loops<Sweep::capacity> cut_into_pieces(Sweep& sweep, const Dims& piece) {
    for (int i = 0; i < piece.size(); ++i) {
      const int64_t left_over = sweep.results[i].extent % piece[i];
      if (left_over == 0) continue;
      sweep.results[i].extent -= left_over;
      Sweep rest = sweep;
      rest.narrow(rest.results[i], sweep.results[i].extent, left_over);
      across_results(rest);
    }
    Loops<Sweep::capacity> pieces;
    for (int i = 0; i < piece.size(); ++i) {
      SweepLoop& loop = sweep.results[i];
      if (loop.extent > piece[i]) pieces.push_back(loop.by(piece[i], loop.extent / piece[i]));
      loop.extent = piece[i];
    }
    return pieces;
  }

  /// Points one of the sweep's arrays at a dense buffer, and prepares the copy between the two.
  void prepare_buffer(Sweep& sweep, const Packing& packing, int array) {
    const int size = sweep.element_size(array);
    const bool splat = packing.route(array) == Route::splat;
    const Loop<2> one_vector{sweep.kernel->width, {0, size}};
    Loops<2> loops;
    int64_t bytes = size;
    const auto move_to_buffer = [&](SweepLoop& loop) {
      loops.push_back({loop.extent, {std::exchange(loop.steps[array], bytes), bytes}});
      bytes *= loop.extent;
    };
    if (splat) {
      loops.push_back({packing.splat_width(), {0, size}});
      bytes *= packing.splat_width();
    }
    for (int i = sweep.results.size() - 1; i >= packing.first_column() && !splat; --i) move_to_buffer(sweep.results[i]);
    bytes = std::max(bytes, one_vector.extent * size);
    const int row_loops = loops.size();
    SmallVector<SweepLoop*> others;
    for (int i = packing.first_column() - 1; i >= 0; --i) others.push_back(&sweep.results[i]);
    for (int i = sweep.taps.size() - 1; i >= 0; --i) others.push_back(&sweep.taps[i]);
    // A wide step is packed by transposing. In the order that they have in memory, the loops join into longer rows.
    if (!loops.empty() && std::abs(loops[0].steps[from_side]) > 4 * size)
      others.sort_by([&](const SweepLoop* loop) { return std::abs(loop->steps[array]); });
    for (SweepLoop* loop : others) {
      if (loop->steps[array] != 0) move_to_buffer(*loop);
    }

    Buffer& buffer = buffers_[array];
    sweep.data[array] = out_.reserve(first_packing_base + array, bytes);
    buffer.holds.reset();
    if (array == Sweep::output) {
      for (Loop<2>& loop : loops) std::swap(loop.steps[from_side], loop.steps[to_side]);
    } else if (packing.padded() && !splat) {
      Loops<2> filling = loops.from(row_loops);
      filling.push_back(one_vector);
      buffer.fill.prepare(filling, size);
    }
    buffer.copy.prepare(loops, size);
  }

  static void widen_to_a_vector(Sweep& sweep, const Packing& packing) {
    SweepLoop vector{sweep.kernel->width, {}};
    for (int array = 0; array < sweep.arrays(); ++array) {
      if (packing.route(array) == Route::packed) vector.steps[array] = sweep.element_size(array);
    }
    sweep.results = {vector};
  }

  void through_partials(Sweep& sweep) {
    const int64_t size = sweep.element_size(Sweep::output);
    const int64_t width = sweep.kernel->width;
    // The kernel keeps four vectors busy. Long rows are few, and so there all four are one result's. The order of a sum
    // must not depend on how many results its box has.
    const int64_t wanted = count_points(sweep.taps) >= 128 * width ? 4 * width : width;

    // The innermost taps, `unit` of them, go into the lanes whole. The loop outside them is dealt out among `groups`.
    int dealt = sweep.taps.size() - 1;
    int64_t unit = 1;
    while (dealt > 0 && unit * sweep.taps[dealt].extent < width) unit *= sweep.taps[dealt--].extent;
    const int64_t extent = sweep.taps[dealt].extent;
    const int64_t groups = std::min(ceil_div(wanted, unit), extent);
    const int64_t left_over = extent % groups;
    const int64_t partials = (groups + left_over) * unit;

    Sweep merge = merging_sweep(*sweep.kernel, sweep.constants);
    merge.taps.push_back({partials, {0, size}});
    int64_t bytes = ceil_div(partials, width) * width * size;
    for (int i = sweep.results.size() - 1; i >= 0; --i) {
      SweepLoop& loop = sweep.results[i];
      merge.results.insert(0, {loop.extent, {std::exchange(loop.steps[Sweep::output], bytes), bytes}});
      bytes *= loop.extent;
    }
    merge.data = {sweep.data[Sweep::output], out_.reserve(partials_base, bytes)};
    sweep.data[Sweep::output] = merge.data[1];

    const int at = sweep.results.size();
    const SweepLoop rounds = sweep.taps[dealt].by(groups, extent / groups);
    for (int64_t step = size; sweep.taps.size() > dealt; step *= sweep.results[at].extent) {
      sweep.results.insert(at, sweep.taps.pop_back());
      sweep.results[at].steps[Sweep::output] = step;
    }
    if (left_over > 0) {
      // The rest is widened backwards to a whole vector. The main sweep then overwrites what was counted twice.
      const int64_t count = std::max(left_over, std::min(ceil_div(width, unit), groups));
      Sweep rest = sweep;
      rest.narrow(rest.results[at], groups + left_over - count, count);
      for (int array = 1; array < sweep.arrays(); ++array)
        rest.data[array].offset += (rounds.extent - 1) * rounds.steps[array];
      across_results(rest);
    }
    sweep.results[at].extent = groups;
    sweep.taps.push_back(rounds);
    across_results(sweep);
    across_results(merge);
  }

  Emitter& out_;
  int64_t pack_bytes_;
  std::vector<int64_t>& table_;
  std::array<Buffer, Sweep::capacity> buffers_;
};

}  // namespace pleat::PLEAT_DETAIL
