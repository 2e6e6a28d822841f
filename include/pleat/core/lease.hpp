// Working objects that a thread keeps between evaluations, so that a warm one does not allocate.
#pragma once

#include <memory>
#include <pleat/core/linkage.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Borrows this thread's `T`, and calls its `clear`, if it has one, when it gives it back. The lease has a new one if
/// that is already out, because a user's function is evaluating another expression, or if it is gone, because the
/// thread or the program is running its destructors.
template <class T>
class Lease {
 public:
  Lease() : object_(spare != nullptr ? std::exchange(spare, nullptr) : new T()) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    if (thread_has_ended) return;
    thread_local const AtThreadEnd free_the_spare;
    if constexpr (requires { object_->clear(); }) object_->clear();
    delete std::exchange(spare, object_.release());
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

 private:
  struct AtThreadEnd {
    ~AtThreadEnd() {
      thread_has_ended = true;
      delete std::exchange(spare, nullptr);
    }
  };

  // These have no destructors, and so can be read at any time.
  static inline thread_local T* spare = nullptr;
  static inline thread_local bool thread_has_ended = false;

  std::unique_ptr<T> object_;
};

}  // namespace pleat::PLEAT_DETAIL
