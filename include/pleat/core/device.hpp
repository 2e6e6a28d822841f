// Where a tensor's elements are.
#pragma once

#include <ostream>
#include <pleat/core/shape.hpp>

namespace pleat {

/// Where a tensor is stored and an expression runs. The default is the CPU.
class Device : public detail::Option {
 public:
  /// Waits for the work queued on the device. The CPU queues none.
  void synchronize() const {}

  friend bool operator==(const Device& /*a*/, const Device& /*b*/) { return true; }
  friend std::ostream& operator<<(std::ostream& stream, const Device& /*device*/) { return stream << "cpu"; }
};

inline constexpr Device cpu{};

}  // namespace pleat
