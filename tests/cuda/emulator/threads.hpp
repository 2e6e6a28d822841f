// Runs a kernel's threads as fibers. A warp runs as far ahead of the others as barriers allow, and every other launch
// runs blocks, warps and lanes backwards, so that a missing barrier shows in the results.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <pleat/core/half.hpp>
#include <vector>

namespace emulator {

using Word = unsigned long long;
using Entry = int (*)(const Word*);

struct Coordinate {
  unsigned x;
};

extern "C" {
[[gnu::used]] inline Coordinate threadIdx, blockIdx, blockDim;
}

/// For what a GPU would answer with a hang or with wrong values.
inline void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "emulator: %s\n", rule);
  std::abort();
}

class Block {
 public:
  static Block& instance() {
    static Block block;
    return block;
  }

  void launch(Entry entry, const Word* words, unsigned blocks, unsigned threads) {
    entry_ = entry;
    words_ = words;
    backwards_ = !backwards_;
    blockDim.x = threads;
    while (fibers_.size() < threads) fibers_.push_back(std::make_unique<Fiber>());
    for (unsigned block = 0; block < blocks; ++block) {
      blockIdx.x = in_turn(block, blocks);
      run();
    }
  }

  void barrier() { pause(State::at_barrier); }

  Word exchange(Word bits, int distance) {
    fibers_[threadIdx.x]->offered = bits;
    fibers_[threadIdx.x]->partner = threadIdx.x ^ distance;
    pause(State::at_shuffle);
    return fibers_[threadIdx.x]->received;
  }

  unsigned ballot(bool vote) {
    exchange(vote ? 1 : 0, 0);
    return votes_;
  }

 private:
  static constexpr unsigned warp_size = 32;

  enum class State { at_barrier, at_shuffle, finished };

  struct Fiber {
    Fiber() { getcontext(&context); }

    ucontext_t context{};
    std::vector<char> stack = std::vector<char>(256 << 10);
    State state = State::finished;
    Word offered = 0;
    Word received = 0;
    unsigned partner = 0;
  };

  unsigned in_turn(unsigned i, unsigned count) const { return backwards_ ? count - 1 - i : i; }

  void pause(State state) {
    fibers_[threadIdx.x]->state = state;
    swapcontext(&fibers_[threadIdx.x]->context, &scheduler_);
  }

  bool agree(unsigned first, unsigned count) const {
    return std::all_of(&fibers_[first], &fibers_[first] + count,
                       [&](const auto& fiber) { return fiber->state == fibers_[first]->state; });
  }

  void run() {
    for (unsigned thread = 0; thread < blockDim.x; ++thread) {
      Fiber& fiber = *fibers_[thread];
      fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = fiber.stack.size()};
      fiber.context.uc_link = &scheduler_;
      makecontext(
          &fiber.context,
          [] {
            instance().entry_(instance().words_);
            instance().fibers_[threadIdx.x]->state = State::finished;
          },
          0);
    }
    do {
      const unsigned warps = blockDim.x / warp_size;
      for (unsigned warp = 0; warp < warps; ++warp) run_warp(in_turn(warp, warps) * warp_size);
      require(agree(0, blockDim.x), "all threads of a block must reach a barrier");
    } while (fibers_[0]->state != State::finished);
  }

  void run_warp(unsigned first) {
    do {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        threadIdx.x = first + in_turn(lane, warp_size);
        swapcontext(&scheduler_, &fibers_[threadIdx.x]->context);
      }
      require(agree(first, warp_size), "all threads of a warp must reach a shuffle or a barrier");
      votes_ = 0;
      for (unsigned thread = first; thread < first + warp_size; ++thread) {
        votes_ |= (fibers_[thread]->offered & 1) << (thread - first);
        fibers_[thread]->received = fibers_[fibers_[thread]->partner]->offered;
      }
    } while (fibers_[first]->state == State::at_shuffle);
  }

  std::vector<std::unique_ptr<Fiber>> fibers_;
  ucontext_t scheduler_{};
  Entry entry_ = nullptr;
  const Word* words_ = nullptr;
  unsigned votes_ = 0;  // the lowest bit that each lane has offered in the latest exchange
  bool backwards_ = false;
};

extern "C" {
[[gnu::used]] inline void __syncthreads() { Block::instance().barrier(); }
[[gnu::used]] inline Word exchange_in_warp(Word bits, int distance) {
  return Block::instance().exchange(bits, distance);
}
[[gnu::used]] inline unsigned __ballot_sync(unsigned /*mask*/, bool vote) { return Block::instance().ballot(vote); }
[[gnu::used]] inline uint16_t to_half(float x) { return std::bit_cast<uint16_t>(pleat::Half(x)); }
[[gnu::used]] inline float from_half(uint16_t bits) { return std::bit_cast<pleat::Half>(bits); }
}

}  // namespace emulator
