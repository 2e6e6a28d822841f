// Setting a stage's loops up takes about a fifth of a tile's time. So the calls of innermost loops that one tile makes
// are taped, and are played again with their addresses moved for the tiles that are alike.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/planes.hpp>
#include <pleat/cpu/prefetch.hpp>
#include <pleat/cpu/scratch.hpp>
#include <pleat/plan/repeats.hpp>
#include <span>
#include <variant>
#include <vector>

namespace pleat::detail {

/// One tape for each kind of tile of one pass.
class Tapes {
 public:
  /// The tapes that take down this thread's calls, if any do.
  [[gnu::noinline]] static Tapes*& recording() {
    thread_local Tapes* tapes = nullptr;
    return tapes;
  }

  void clear() {
    for (Tape& tape : tapes_) tape.state = State::blank;
    calls_.clear();
    tap_offsets_.clear();
    runs_.clear();
    pointers_.clear();
    motions_.clear();
    scratch_version_ = Scratch::version();
  }

  /// Returns false if there is no tape for the tile.
  bool play(const TilePlace& place) {
    Tape& tape = tapes_[place.kind];
    if (tape.state != State::taped || scratch_version_ != Scratch::version()) return false;
    std::array<int64_t, most_motions> moves;
    for (size_t i = 0; i < motions_.size(); ++i) moves[i] = dot(motions_[i], place.numbers) - dot(motions_[i], tape.at);
    tape.at = place.numbers;
    for (const Pointer& pointer : part(pointers_, tape.pointers)) *pointer.place += moves[pointer.motion];

    Upcoming& queue = upcoming();
    for (const Run& run : part(runs_, tape.runs)) queue.add(run.first, run.bytes);
    for (const Call& call : part(calls_, tape.calls)) std::visit([](const auto& each) { each(); }, call);
    return true;
  }

  /// Begins the tile's tape, unless that has been tried.
  bool start(const TilePlace& place) {
    if (scratch_version_ != Scratch::version()) clear();
    if (tapes_[place.kind].state != State::blank) return false;
    // All at once, so that nothing moves and a warm evaluation does not allocate.
    calls_.reserve(most_calls);
    tap_offsets_.reserve(8 * most_calls);
    runs_.reserve(most_calls);
    pointers_.reserve(2 * most_calls);
    motions_.reserve(most_motions);
    spans_.reserve(16 * most_motions);
    spans_.clear();
    current_ =
        &(tapes_[place.kind] = {State::recording, place.numbers, end_of(calls_), end_of(runs_), end_of(pointers_)});
    return true;
  }

  /// Says that the `addresses` move by `motion`, in bytes for a tile along each axis. All others are taken to rest.
  void add_span(Range addresses, const Dims& motion) {
    const auto number = static_cast<int>(std::find(motions_.begin(), motions_.end(), motion) - motions_.begin());
    if (number == std::ssize(motions_)) append(motions_, motion);
    for (const Span& other : spans_) {
      if (other.motion != number && overlap(other.addresses, addresses).size() > 0) abandon();
    }
    append(spans_, {addresses, number});
  }

  void add_run(const std::byte* first, int64_t bytes) {
    if (append(runs_, {first, bytes})) follow(runs_.back().first);
  }

  void add(void (*run)(const Block&), const Block& block, int inputs) {
    const std::span<const int64_t> table(block.tap_offsets, block.taps * std::max(inputs, 1));
    const bool repeated =
        tap_offsets_.size() >= table.size() && std::equal(table.rbegin(), table.rend(), tap_offsets_.rbegin());
    for (size_t i = 0; i < table.size() && !repeated; ++i) append(tap_offsets_, table[i]);
    if (!append(calls_, KernelCall{run, block})) return;
    Block& own = std::get<KernelCall>(calls_.back()).block;
    own.tap_offsets = tap_offsets_.data() + tap_offsets_.size() - table.size();
    follow(own.output);
    for (int i = 0; i < inputs; ++i) follow(own.inputs[i].data);
  }

  void add(PlaneCopy copy, const Plane& plane, const std::byte* from, std::byte* to) {
    if (!append(calls_, CopyCall{copy, plane, from, to})) return;
    follow(std::get<CopyCall>(calls_.back()).from);
    follow(std::get<CopyCall>(calls_.back()).to);
  }

  /// For work that no call on a tape can do.
  void abandon() { current_->state = State::failed; }

  void finish() {
    if (current_->state == State::recording) current_->state = State::taped;
    current_->calls.end = std::ssize(calls_);
    current_->runs.end = std::ssize(runs_);
    current_->pointers.end = std::ssize(pointers_);
  }

 private:
  static constexpr size_t most_calls = 4096;
  static constexpr size_t most_motions = 16;

  enum class State : uint8_t { blank, recording, taped, failed };

  struct Tape {
    State state = State::blank;
    Dims at;  // the tile whose addresses it holds
    Range calls;
    Range runs;
    Range pointers;
  };

  struct KernelCall {
    void operator()() const { run(block); }
    void (*run)(const Block&);
    Block block;
  };

  struct CopyCall {
    void operator()() const { copy(plane, from, to); }
    PlaneCopy copy;
    Plane plane;
    const std::byte* from;
    std::byte* to;
  };

  using Call = std::variant<KernelCall, CopyCall>;

  /// What the tile prefetches.
  struct Run {
    const std::byte* first;
    int64_t bytes;
  };

  struct Span {
    Range addresses;
    int motion;
  };

  struct Pointer {
    const std::byte** place;
    int motion;
  };

  static Range end_of(const auto& list) { return {std::ssize(list), std::ssize(list)}; }

  template <class T>
  static std::span<const T> part(const std::vector<T>& list, Range range) {
    return std::span(list).subspan(range.begin, range.size());
  }

  /// A tape that does not fit fails.
  template <class T>
  bool append(std::vector<T>& list, const std::type_identity_t<T>& item) {
    if (list.size() == list.capacity()) abandon();
    if (current_->state == State::recording) list.push_back(item);
    return current_->state == State::recording;
  }

  template <class Byte>
  void follow(Byte*& pointer) {
    const auto address = reinterpret_cast<intptr_t>(pointer);
    const auto span = std::find_if(spans_.begin(), spans_.end(), [&](const Span& each) {
      return each.addresses.begin <= address && address < each.addresses.end;
    });
    if (span != spans_.end()) append(pointers_, {const_cast<const std::byte**>(&pointer), span->motion});
  }

  std::array<Tape, Pass::most_kinds> tapes_;
  Tape* current_ = nullptr;
  std::vector<Call> calls_;
  std::vector<int64_t> tap_offsets_;
  std::vector<Run> runs_;
  std::vector<Pointer> pointers_;
  std::vector<Dims> motions_;
  std::vector<Span> spans_;
  int64_t scratch_version_ = 0;
};

}  // namespace pleat::detail
