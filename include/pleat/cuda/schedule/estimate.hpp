// Estimates what a kernel costs, from its statements and the addresses that its first warp touches.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <pleat/cuda/codegen/evaluator.hpp>
#include <pleat/cuda/codegen/listing.hpp>
#include <set>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

struct Cost {
  /// The time if the GPU is kept full, and the time of one warp alone.
  double throughput = 0;
  double latency = 0;
  bool spills = false;
};

/// What one warp asks of the GPU.
struct Demands {
  double instructions = 0;
  double length = 0;   // the same with each loop counted once
  double lines = 0;    // of the first-level cache that its loads and stores touch
  double fetched = 0;  // sectors, from the second-level cache
  double written = 0;  // and to it
  double waits = 0;    // for loads
  int registers = 0;
};

class Estimate {
 public:
  static Demands demands(const Memory& code, const Listing& listing, int lanes, int64_t threads) {
    Estimate estimate(code, lanes, threads);
    std::set<Id> waiting{none};
    for (const Id id : listing.lines) {
      estimate.follow(id);
      if (code[id].kind == Kind::load) waiting.insert(code[id].scope);
    }
    Demands& warp = estimate.warp_;
    for (const Id scope : waiting) warp.waits += scope == none ? 1 : code.trips(scope) / listing.unrolling(scope);
    warp.registers = spare_registers + most_alive(code, listing);
    return warp;
  }

  static Cost of(const Memory& code, const Listing& listing, int lanes, int64_t threads) {
    const Demands warp = demands(code, listing, lanes, threads);
    const GpuTarget::Costs& costs = code.target().cycles;
    const double resident_warps = std::clamp(2048.0 / warp.registers, 8.0, 64.0);
    // Of the 255 that a thread may have, the compiler wants a fifth for loads in flight.
    const double spills = std::max(1.0, std::pow(warp.registers / 200.0, 4));
    // The units work side by side, so the busiest one counts the most.
    const double cycles =
        std::hypot(std::hypot(warp.instructions / 4, warp.lines, (warp.fetched + warp.written) * costs.sector),
                   warp.waits * costs.latency / resident_warps);
    const double cache_misses = 1 + warp.length / 20'000;  // of the instructions
    return {std::max(cycles, costs.warp) * spills * cache_misses * static_cast<double>(ceil_div(threads, warp_size)) /
                costs.multiprocessors,
            warp.waits * costs.latency + 2 * warp.instructions, spills > 1};
  }

 private:
  static constexpr int64_t sector_bytes = 32;
  static constexpr int64_t line_bytes = 128;
  static constexpr int64_t cached_bytes = 16 << 10;  // an input this small stays in the first-level cache
  static constexpr int spare_registers = 16;

  using Warp = std::array<int64_t, warp_size>;

  Estimate(const Memory& code, int lanes, int64_t threads)
      : code_(code), lanes_(lanes), active_(static_cast<int>(std::min<int64_t>(threads, warp_size))) {}

  static double instructions_for(const Value& value) {
    if (value.kind == Kind::sum) return std::max(1.0, static_cast<double>(value.operands.size()) - 1);
    if (value.kind == Kind::quotient || value.kind == Kind::remainder || value.kind == Kind::border) return 3;
    if (value.form.starts_with("#.at")) return 0;
    if (value.kind == Kind::load && !value.operands.empty()) return 1 + value.width;
    if (value.form.starts_with("divided") || value.form.starts_with("rsqrt")) return 5;
    if (value.form.starts_with("sum_of_squares")) return 8 + static_cast<double>(value.operands.size());
    if (value.form == "double(#)") return 8;
    const double wide = value.type == Type::int64 || value.type == Type::float64 ? 2 : 1;
    for (const std::string_view call : {"# / #", "exp", "sqrt", "log", "sin", "cos", "tanh", "erf", "atan2", "power",
                                        "fmod", "quotient", "modulo", "shuffle", "across"}) {
      if (value.form.starts_with(call)) return 10 * wide;
    }
    return wide;
  }

  /// Whether a value's inputs differ among the threads of the first warp.
  bool is_varying(const Value& value) const {
    return varying_.contains(value.at.base) ||
           std::any_of(value.operands.begin(), value.operands.end(), [&](Id id) { return varying_.contains(id); });
  }

  Warp sample(Index index) {
    Warp values = samples_[index.base];
    for (int64_t& value : values) value += index.offset;
    return values;
  }

  /// An index in each thread of the first warp, in the first round of each loop.
  Warp sample(const Value& value) {
    Warp values = sample(value.at);
    for (size_t i = 0; i < value.factors.size(); ++i) {
      const Warp& term = samples_[value.operands[i]];
      for (int thread = 0; thread < warp_size; ++thread) values[thread] += value.factors[i] * term[thread];
    }
    for (int thread = 0; thread < warp_size; ++thread) {
      int64_t& x = values[thread];
      if (value.kind == Kind::group) x = thread / lanes_;
      if (value.kind == Kind::lane) x = thread % lanes_;
      if (value.kind == Kind::quotient) x /= value.number;
      if (value.kind == Kind::remainder) x %= value.number;
      // One that is read from a tensor could be anywhere, unless all threads read the same.
      if (value.kind == Kind::formula && is_varying(value)) x = value.range.end / warp_size * thread;
    }
    return values;
  }

  void follow(Id id) {
    const Value& value = code_[id];
    const double trips = code_.trips(value.scope);
    warp_.instructions += trips * instructions_for(value);
    warp_.length += instructions_for(value);
    if (value.type == Type::index) {
      const Warp& own = samples_[id] = sample(value);
      if (std::count(own.begin(), own.end(), own[0]) < warp_size) varying_.insert(id);
    } else if (value.kind == Kind::total || is_varying(value)) {
      varying_.insert(id);
    }
    if ((value.kind != Kind::load && value.kind != Kind::store) || value.rare) return;

    const Parameter& array = code_.parameters[value.array];
    const int64_t size = size_of(array.type);
    const bool cached = value.kind == Kind::load && array.elements * size <= cached_bytes;
    Warp sectors = sample(value.at);
    for (int64_t& sector : sectors) sector = floor_div(sector * size, sector_bytes);
    std::sort(sectors.begin(), sectors.begin() + active_);
    for (int i = 0; i < active_; ++i) {
      if (i > 0 && sectors[i] == sectors[i - 1]) continue;
      constexpr int64_t per_line = line_bytes / sector_bytes;
      if (i == 0 || floor_div(sectors[i], per_line) != floor_div(sectors[i - 1], per_line)) warp_.lines += trips;
      // What one load has fetched is there for the next. Each store goes through to the second-level cache.
      if (value.kind == Kind::store) {
        warp_.written += trips;
      } else if (!cached && fetched_.insert({value.array, value.scope, sectors[i]}).second) {
        warp_.fetched += trips;
      }
    }
  }

  static int most_alive(const Memory& code, const Listing& listing) {
    const int count = static_cast<int>(listing.lines.size());
    std::vector<int> last_use(code.size(), 0);  // for a counter, the end of its loop
    for (int line = 0; line < count; ++line) last_use[listing.lines[line]] = line;
    const std::vector<int> ends = last_use;
    for (int line = 0; line < count; ++line) {
      const Id id = listing.lines[line];
      const auto use = [&](Id input) {
        // What a loop reads from outside lives as long as the loop.
        int end = line;
        for (Id scope = code[id].scope; scope > code[input].scope; scope = code.loop(scope).parent) end = ends[scope];
        int& last = last_use[listing.variable_of(input)];
        last = std::max(last, end);
      };
      listing.for_each_input(id, use);
      if (code[id].kind == Kind::counter) std::for_each(code.loop(id).nexts.begin(), code.loop(id).nexts.end(), use);
    }
    // A total and its next value share a register.
    for (const Id id : listing.lines) {
      for (size_t i = 0; code[id].kind == Kind::counter && i < code.loop(id).nexts.size(); ++i) {
        last_use[code.loop(id).nexts[i]] = 0;
      }
    }
    std::vector<int> changes(count + 1, 0);
    for (int line = 0; line < count; ++line) {
      const Value& value = code[listing.lines[line]];
      const int end = last_use[listing.lines[line]];
      const int registers = value.type == Type::truth                                  ? 0
                            : value.type == Type::int64 || value.type == Type::float64 ? 2
                                                                                       : 1;
      changes[line] += registers;
      changes[std::max(line, end)] -= registers;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return *std::max_element(changes.begin(), changes.end());
  }

  const Memory& code_;
  int lanes_;
  int active_;
  std::map<Id, Warp> samples_;
  std::set<Id> varying_;
  std::set<std::tuple<int, Id, int64_t>> fetched_;
  Demands warp_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
