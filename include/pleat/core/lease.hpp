// Working objects that a thread keeps between evaluations, so that a warm one does not allocate.
#pragma once

#include <memory>
#include <utility>

namespace pleat::detail {

/// Borrows this thread's `T`. If that is already out, because a user's function is evaluating another expression, the
/// lease has a new one.
template <class T>
class Lease {
 public:
  Lease() : object_(spare() ? std::move(spare()) : std::make_unique<T>()) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    object_->clear();
    spare() = std::move(object_);
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

 private:
  static std::unique_ptr<T>& spare() {
    thread_local std::unique_ptr<T> object;
    return object;
  }

  std::unique_ptr<T> object_;
};

}  // namespace pleat::detail
