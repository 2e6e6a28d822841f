// The innermost loops of scans and aggregates. A row of their block is a line, which is `taps` long.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/core/lease.hpp>
#include <pleat/cpu/kernels/panels.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/runtime/scratch.hpp>
#include <pleat/scalar/trace_reducer.hpp>

namespace pleat::PLEAT_DETAIL {

/// Fewer lines than this are scanned one after another.
inline constexpr int64_t least_abreast = 4;

/// g++ keeps a state in registers only if it is never copied as a whole.
template <class State>
PLEAT_INLINE void assign(State& state, const std::type_identity_t<State>& other) {
  with_indices<std::tuple_size_v<State>>([&](auto... i)
                                             PLEAT_INLINE_LAMBDA { ((std::get<i>(state) = std::get<i>(other)), ...); });
}

/// A line is always scanned from its first element to its last, so the results are those of a plain loop.
template <class R, class Way>
[[gnu::flatten]] void scan_pieces(const Block& block) {
  using T = typename R::Result;
  using State = typename LineOperands<R, Way>::State;
  const R& reducer = reducer_at<R>(block.constants[0]);
  LineOperands<R, Way> operands(block);
  Panel output;
  output.point_at(block.output, block.output_row_step, block.output_column_step, dtype_of<T>, Way::width);
  Prefetcher prefetcher;
  operands.for_each_piece(block.taps, [&](int64_t first, Range places, State& kept) PLEAT_INLINE_LAMBDA {
    const auto piece = operands.read(first, places);
    const Strip results = output.strip(first, operands.lines(), places);
    State state;
    if (places.begin == 0) {
      assign(state, reducer.lift(piece[0]));
    } else {
      assign(state, extended(reducer, kept, piece[0]));
    }
    for (int64_t i = 0;; assign(state, extended(reducer, state, piece[i]))) {
      if constexpr (Way::width > 1) prefetcher.step(4);
      Way::template store<T>(results.at(i), reducer.finish(state));
      if (++i == places.size()) break;
    }
    // A line that is one piece keeps nothing, so the compiler drops the parts of the state that no result needs.
    if constexpr (Way::width > 1) assign(kept, state);
    output.write(first, operands.lines(), places);
  });
}

template <class R>
void scan_lines(const Block& block) {
  if constexpr (!R::per_element) {
    if (block.rows < least_abreast) return scan_pieces<R, Alone>(block);
  }
  scan_pieces<R, WidestWay<R>>(block);
}

/// Where an aggregate leaves the parts of its states.
template <class R, class Way>
class Parts {
 public:
  static constexpr int count = R::State::dtypes.size();

  Parts(const Block& block, int64_t lines) : wanted_(block.parts), lines_(lines) {
    for (int i = 0; i < wanted_; ++i) {
      panels_[i].point_at(block.output + i * block.part_step, block.output_row_step, block.output_column_step,
                          dtype_of<Carrier<R>>, Way::width);
    }
  }

  /// Calls `fill` with a function that takes each place, counted from the first of `places`, and its state.
  PLEAT_INLINE void write(int64_t first, Range places, const auto& fill) {
    std::array<Strip, count> strips{};
    for (int i = 0; i < wanted_; ++i) strips[i] = panels_[i].strip(first, lines_, places);
    fill([&, wanted = wanted_](int64_t place, const auto& state) PLEAT_INLINE_LAMBDA {
      with_indices<count>([&](auto... i) PLEAT_INLINE_LAMBDA {
        ((int{i} < wanted
              ? Way::template store<Carrier<R>>(strips[i].at(place), carried<Carrier<R>>(std::get<i>(state)))
              : void()),
         ...);
      });
    });
    for (int i = 0; i < wanted_; ++i) panels_[i].write(first, lines_, places);
  }

 private:
  std::array<Panel, count> panels_;
  int64_t wanted_;
  int64_t lines_;
};

template <class R, class Way>
[[gnu::flatten]] void aggregate_whole_lines(const Block& block) {
  using State = typename LineOperands<R, Way>::State;
  const R& reducer = reducer_at<R>(block.constants[0]);
  LineOperands<R, Way> operands(block);
  Parts<R, Way> parts(block, operands.lines());
  Prefetcher prefetcher;
  operands.for_each_piece(block.taps, [&](int64_t first, Range places, State& kept) PLEAT_INLINE_LAMBDA {
    const auto piece = operands.read(first, places);
    State state;
    if (places.begin == 0) {
      assign(state, reducer.lift(piece[0]));
    } else {
      assign(state, kept);
    }
    for (int64_t i = places.begin == 0 ? 1 : 0; i < places.size(); ++i) {
      prefetcher.step(4);
      assign(state, reducer.combine(state, State(reducer.lift(piece[i]))));
    }
    assign(kept, state);
    if (places.end == block.taps) parts.write(first, {0, 1}, [&](const auto& put) { put(0, state); });
  });
}

/// Each line has `columns` windows, one element apart. As van Herk, Gil and Werman found, any `taps` of them have a
/// place in common. Each is then a suffix of what lies before that place and a prefix of the rest, so it takes three
/// steps however long it is. Nothing is subtracted, so a NaN spoils only its own windows.
template <class R, class Way>
[[gnu::flatten]] void aggregate_windows(const Block& block) {
  using State = typename LineOperands<R, Way>::State;
  const R& reducer = reducer_at<R>(block.constants[0]);
  LineOperands<R, Way> operands(block);
  Parts<R, Way> parts(block, operands.lines());
  const int64_t taps = block.taps;
  const Lease<Scratch> scratch;
  auto* const prefixes = reinterpret_cast<State*>(scratch->reserve(taps * int64_t{sizeof(State)}));

  const auto aggregate_group = [&](int64_t first, Range windows) PLEAT_INLINE_LAMBDA {
    const int64_t common = windows.end - 1;  // where the last window begins
    State state{};
    for (int64_t begin = 0; begin < taps; begin += Panel::length) {
      const int64_t count = std::min(Panel::length, taps - begin);
      const auto piece = operands.read(first, {common + begin, common + begin + count});
      Prefetcher prefetcher;
      if (begin == 0) assign(state, reducer.lift(piece[0]));
      for (int64_t i = begin == 0 ? 1 : 0; i < count; ++i) {
        prefetcher.step(16);
        assign(prefixes[begin + i - 1], state);
        assign(state, reducer.combine(state, State(reducer.lift(piece[i]))));
      }
    }
    for (int64_t end = windows.end; end > windows.begin; end -= Panel::length) {
      const Range places{std::max(end - Panel::length, windows.begin), end};
      const auto piece = operands.read(first, places);
      parts.write(first, places, [&](const auto& put) PLEAT_INLINE_LAMBDA {
        for (int64_t i = places.size() - 1; i >= 0; --i) {
          const int64_t before = common - (places.begin + i);  // the window's elements in the suffix
          if (before == 0) {
            put(i, state);
            continue;
          }
          if (before == 1) {
            assign(state, reducer.lift(piece[i]));
          } else {
            assign(state, reducer.combine(State(reducer.lift(piece[i])), state));
          }
          put(i, State(reducer.combine(state, prefixes[taps - 1 - before])));
        }
      });
    }
  };
  for (int64_t vector = 0; vector < operands.vectors(); ++vector) {
    for (int64_t begin = 0; begin < block.columns; begin += taps)
      aggregate_group(operands.first_of(vector), {begin, std::min(begin + taps, block.columns)});
  }
}

template <class R>
void aggregate_lines(const Block& block) {
  block.columns > 1 ? aggregate_windows<R, WidestWay<R>>(block) : aggregate_whole_lines<R, WidestWay<R>>(block);
}

template <class R, bool Scans>
inline constexpr ReducerKernels reducer_kernels = [] {
  using Traced = TracedReducer<R>;
  ReducerKernels all{R::State::dtypes, {}, {}, {}, {}};
  all.lift.trace = &Traced::lift;
  if constexpr (Combines<R>) all.combine.trace = &Traced::combine;
  if constexpr (Scans) {
    all.extend.trace = &Traced::extend;
    all.finish.trace = &Traced::finish;
  } else {
    all.finish.trace = &Traced::carry;
  }
  return all;
}();

template <class R>
constexpr Kernel reducer_kernel(Routine run, DType result, const ReducerKernels& functions,
                                const Kernel* resumed = nullptr) {
  return {.run = run,
          .width = WidestWay<R>::width,
          .result = result,
          .inputs = R::Inputs::dtypes,
          .tokens = {},
          .cost = R::cost,
          .reducer = &functions,
          .resumed = resumed};
}

template <class R>
inline constexpr Kernel scan_kernel = reducer_kernel<R>(&scan_lines<R>, dtype_of<typename R::Result>,
                                                        reducer_kernels<R, true>);
template <class R>
inline constexpr Kernel aggregate_kernel = reducer_kernel<R>(&aggregate_lines<R>, dtype_of<Carrier<R>>,
                                                             reducer_kernels<R, false>,
                                                             &aggregate_kernel<ResumerOf<R>>);

}  // namespace pleat::PLEAT_DETAIL
