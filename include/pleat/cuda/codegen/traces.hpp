// The formulas of a graph's kernels as lists of instructions, and the constants that those have added to the graph's.
#pragma once

#include <algorithm>
#include <deque>
#include <pleat/ir/kernel.hpp>
#include <pleat/scalar/trace.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class Traces {
 public:
  /// The trace of a kernel whose constants start at `slot`. It appends the numbers of users' functions to `constants`.
  const Trace& of(const Kernel& kernel, int slot, std::vector<Word>& constants) {
    for (const Entry& entry : entries_) {
      if (entry.kernel == &kernel && entry.slot == slot) return entry.trace;
    }
    return entries_.emplace_back(Entry{&kernel, slot, record(kernel, slot, constants)}).trace;
  }

  /// Appends constants of the planner's own, before any trace is made. Returns where they start.
  int add_fixed(std::span<const Word> words, std::vector<Word>& constants) {
    for (std::vector<Word>* list : {&fixed_, &constants}) list->insert(list->end(), words.begin(), words.end());
    return static_cast<int>(constants.size() - words.size());
  }

  /// Appends the numbers that users' functions have now. Returns whether they still do the same with them.
  bool repeat(std::vector<Word>& constants) const {
    constants.insert(constants.end(), fixed_.begin(), fixed_.end());
    return std::all_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return !entry.trace.custom || record(*entry.kernel, entry.slot, constants) == entry.trace;
    });
  }

 private:
  struct Entry {
    const Kernel* kernel;
    int slot;
    Trace trace;
  };

  static Trace record(const Kernel& kernel, int slot, std::vector<Word>& constants) {
    Trace trace;
    const Recorder recorder(trace, constants, slot);
    trace.result = kernel.trace();
    return trace;
  }

  std::vector<Word> fixed_;
  std::deque<Entry> entries_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
