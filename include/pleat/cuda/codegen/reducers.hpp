// The launches of scans and aggregates. The routines know a reducer only by the functions that are generated for it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cuda/codegen/lines.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr std::string_view reducer_routines = R"cuda(
template <class State> HELPER State shuffle_state(State state, int distance) {
  int words[sizeof(State) / 4];
  memcpy(words, &state, sizeof state);
#pragma unroll
  for (int i = 0; i < sizeof(State) / 4; ++i) words[i] = shuffle(words[i], distance);
  memcpy(&state, words, sizeof state);
  return state;
}

// Gives each of `Lanes` the state of the items from `begin` to `end`. Each takes a stretch, so they stay in order.
template <int Lanes, class Item, class Combine>
HELPER auto combine_all(Item item, Combine combine, Index begin, Index end) {
  const int lane = threadIdx.x % Lanes;
  const Index stretch = (end - begin + Lanes - 1) / Lanes;
  const Index first = begin + lane * stretch;
  auto state = item(smaller(first, end - 1));
#pragma unroll 4
  for (Index i = first + 1; i < smaller(first + stretch, end); ++i) state = combine(state, item(i));
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const auto next = shuffle_state(state, distance);
    if (lane % (2 * distance) == 0 && first + distance * stretch < end) state = combine(state, next);
  }
  if constexpr (Lanes > 1) state = shuffle_state(state, lane);
  return state;
}

// A group of `Lanes` takes one of the `pieces` of a line.
template <int Lanes, class Lift, class Combine, class Write>
HELPER void aggregate(Lift lift, Combine combine, Write write, Index lines, Index length, Index pieces, Index piece_length) {
  const Index group = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  if (group >= lines * pieces) return;
  const Index line = group % lines;
  const Index begin = group / lines * piece_length;
  const auto element = [&](Index i) { return lift(line, i); };
  const auto state = combine_all<Lanes>(element, combine, begin, smaller(length, begin + piece_length));
  if (threadIdx.x % Lanes == 0) write(line, group / lines, state);
}

// The same, given the state of each piece: its own, or if `Running`, that of the line up to its end.
template <int Lanes, bool Running, class Lift, class Combine, class Write, class State>
HELPER void scan_pieces(Lift lift, Combine combine, Write write, const State* totals, Index lines, Index length,
                        Index pieces, Index piece_length) {
  const Index group = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / Lanes;
  const int lane = threadIdx.x % Lanes;
  if (group >= lines * pieces) return;
  const Index line = group % lines;
  const Index piece = group / lines;
  const Index end = smaller(length, (piece + 1) * piece_length);

  State before{};
  const auto total = [&](Index i) { return totals[i * lines + line]; };
  if (piece > 0) before = Running ? total(piece - 1) : combine_all<Lanes>(total, combine, 0, piece);
#pragma unroll 4
  for (Index start = piece * piece_length; start < end; start += Lanes) {
    State so_far = lift(line, smaller(start + lane, end - 1));
    State all = so_far;
    for (int distance = 1; distance < Lanes; distance *= 2) {
      const State others = shuffle_state(all, distance);
      const bool is_later = lane & distance;
      if (is_later) so_far = combine(others, so_far);
      all = combine(is_later ? others : all, is_later ? all : others);
    }
    if (start > 0) so_far = combine(before, so_far), all = combine(before, all);
    if (start + lane < end) write(line, start + lane, so_far);
    before = all;
  }
}

// A thread takes a whole line.
template <class Lift, class Extend, class Write>
HELPER void scan_lines(Lift lift, Extend extend, Write write, Index lines, Index length) {
  const Index line = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (line >= lines) return;
  auto state = lift(line, 0);
  write(line, 0, state);
#pragma unroll 4
  for (Index i = 1; i < length; ++i) write(line, i, state = extend(state, line, i));
}
)cuda";

class ReducerLaunches : Lines {
 public:
  ReducerLaunches(Work& work, const Stage& stage)
      : Lines(work, stage), reducer_(*stage.kernel->reducer), taps_(stage.spans[0].size()) {}

  std::vector<Launch> aggregate() const {
    const int lanes =
        taps_ >= 2 * warp_size && (lines_.size() < work_.target.full_threads || has_adjacent_taps()) ? warp_size : 1;
    RoutineBuilder builder(work_, reducer_routines);
    define_functions(builder, "aggregates");
    return {builder.call(text("aggregate<", lanes, '>'), lines_.size() * lanes, "lift", "combine", "write",
                         lines_.size(), taps_, 1, taps_)};
  }

  std::vector<Launch> scan() const {
    const bool combines = reducer_.combine.trace != nullptr;
    const int lanes = combines && inner_ < 8 && taps_ >= warp_size / 2 ? warp_size : 1;
    const int64_t rounds = ceil_div(taps_, lanes);
    const int64_t threads = lines_.size() * lanes;
    const int64_t wanted = threads >= work_.target.full_threads || !combines
                               ? 1
                               : std::min(4 * work_.target.full_threads / threads, rounds / work_.target.serial_rounds);
    const int64_t piece_length = ceil_div(rounds, std::max<int64_t>(wanted, 1)) * lanes;
    const int64_t pieces = ceil_div(taps_, piece_length);

    RoutineBuilder builder(work_, reducer_routines);
    define_functions(builder, "scans");
    if (lanes == 1 && pieces == 1) {
      define(builder, "extend", "State a, Index line, Index i", reducer_.extend,
             {state(builder, "a"), element(builder)});
      return {builder.call("scan_lines", threads, "lift", "extend", "write", lines_.size(), taps_)};
    }

    // Each piece combines the totals before it, unless those are so many that they had better be scanned first.
    const bool scans_totals = pieces > 2 * work_.target.serial_rounds * lanes;
    std::vector<Launch> launches;
    std::string totals = "nullptr";
    if (pieces > 1) {
      const int buffer = work_.temporaries.add(lines_.size() * pieces * std::ssize(reducer_.state) * 8);
      RoutineBuilder first(work_, reducer_routines);
      define_functions(first, "totals the pieces of", false);
      define_keep(first, buffer);
      launches.push_back(first.call(text("aggregate<", lanes, '>'), threads * pieces, "lift", "combine", "keep",
                                    lines_.size(), taps_, pieces, piece_length));
      if (scans_totals) launches.push_back(scan_totals(buffer, pieces));
      totals = builder.scratch(buffer);
    }
    launches.push_back(builder.call(text("scan_pieces<", lanes, ", ", std::boolalpha, scans_totals, '>'),
                                    threads * pieces, "lift", "combine", "write", "(const State*)" + totals,
                                    lines_.size(), taps_, pieces, piece_length));
    return launches;
  }

 private:
  /// A warp scans the totals of a line's pieces, in place.
  Launch scan_totals(int buffer, int64_t pieces) const {
    RoutineBuilder builder(work_, reducer_routines);
    builder.launch.summary = summary("scans the totals of");
    define_state(builder);
    define_keep(builder, buffer);
    builder.define("total", "Index line, Index piece", "    return " + total_in(builder, buffer) + ";\n");
    return builder.call(text("scan_pieces<", warp_size, ", false>"), lines_.size() * warp_size, "total", "combine",
                        "keep", "(const State*)nullptr", lines_.size(), pieces, 1, pieces);
  }

  std::string total_in(RoutineBuilder& builder, int buffer) const {
    return text("((State*)", builder.scratch(buffer), ")[piece * ", marked(lines_.size()), " + line]");
  }

  void define_keep(RoutineBuilder& builder, int buffer) const {
    builder.define("keep", "Index line, Index piece, State a", "    " + total_in(builder, buffer) + " = a;\n");
  }

  /// Whether threads that each took a line would read far apart.
  bool has_adjacent_taps() const {
    return !sliding_lines(stage_) && std::abs(memory_steps(work_.stages, stage_.operands[0])[stage_.axis]) == 1;
  }

  Ids state(RoutineBuilder& builder, const char* name) const {
    Ids parts;
    for (const DType type : reducer_.state)
      parts.push_back(builder.code.name(register_type(type), text(name, ".s", parts.size())));
    return parts;
  }

  Ids element(RoutineBuilder& builder) const {
    Ids values;
    const Point at = point(builder, taps_);
    for (const Access& operand : stage_.operands) values.push_back(builder.evaluator.read(operand, {at})[0]);
    return values;
  }

  Ids results_of(RoutineBuilder& builder, const Kernel& function, const std::vector<Ids>& arguments) const {
    Ids inputs;
    for (const Ids& argument : arguments) inputs.insert(inputs.end(), argument.begin(), argument.end());
    return play_all(builder.code, work_.trace(function, stage_.slot), inputs);
  }

  void define(RoutineBuilder& builder, const char* name, const char* parameters, const Kernel& function,
              const std::vector<Ids>& arguments) const {
    builder.maker(name, parameters, "State{", results_of(builder, function, arguments), "}");
  }

  /// Also defines `combine`, if the reducer has that.
  void define_state(RoutineBuilder& builder) const {
    builder.launch.body += "  struct State {";
    for (int part = 0; const DType type : reducer_.state)
      builder.launch.body += text(' ', spelling_of(Memory::widened(type)), " s", part++, ';');
    builder.launch.body += " };\n";
    if (reducer_.combine.trace != nullptr)
      define(builder, "combine", "State a, State b", reducer_.combine, {state(builder, "a"), state(builder, "b")});
  }

  void define_functions(RoutineBuilder& builder, const char* what, bool writes = true) const {
    builder.launch.summary = summary(what);
    define_state(builder);
    define(builder, "lift", "Index line, Index i", reducer_.lift, {element(builder)});
    if (writes) define_write(builder);
  }

  void define_write(RoutineBuilder& builder) const {
    Ids values = results_of(builder, reducer_.finish, {state(builder, "a")});
    Places places{{point(builder, length_), always}};
    if (stage_.kind == StageKind::aggregate) {
      values.resize(length_);
      places.resize(length_, places[0]);
      for (int64_t part = 0; part < length_; ++part) places[part].point[stage_.axis] = {none, part};
    }
    builder.writer("write", "Index line, Index i, State a", store_at(builder.code, stage_, places, values));
  }

  const ReducerKernels& reducer_;
  int64_t taps_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
