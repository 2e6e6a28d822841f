// Where a tensor's elements are, and what a device other than the CPU must provide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <pleat/core/error.hpp>
#include <pleat/core/shape.hpp>

namespace pleat {

struct Plan;

namespace PLEAT_DETAIL {

class Graph;

/// The value of `cudaStreamLegacy`. Unlike null, it names the default stream under any compiler flag, and to DLPack.
inline void* default_stream() { return reinterpret_cast<void*>(1); }

/// One stream of one GPU. A back end is made once and never destroyed, so that a `Device` is a plain pointer.
class Backend {
 public:
  virtual int index() const = 0;
  virtual void* stream() const = 0;

  virtual std::shared_ptr<void> allocate(int64_t size) const = 0;
  /// Once these return, the host's bytes may be changed, or read.
  virtual void upload(void* to, const void* host, int64_t size) const = 0;
  virtual void download(void* host, const void* from, int64_t size) const = 0;
  /// Copies from another GPU or stream, after the work that is queued there.
  virtual void fetch(void* to, const Backend& source, const void* from, int64_t size) const = 0;
  virtual void synchronize() const = 0;

  /// An owner of another library's memory that lets go of `owner` only when the work queued here has finished with it.
  virtual std::shared_ptr<void> hold(std::shared_ptr<void> owner) const = 0;
  /// Notes that another library may use the `size` bytes of `owner` on any stream, also after its last reference goes.
  virtual void mark_exported(const std::shared_ptr<void>& owner, int64_t size) const = 0;

  /// Whether work is being recorded in a CUDA graph, and not run.
  virtual bool is_capturing() const = 0;
  /// Unless it is being captured, a graph whose values can be at fault is waited for, and throws as on the CPU.
  virtual void run(Graph& graph) const = 0;
  virtual Plan explain(const Graph& graph) const = 0;

 protected:
  ~Backend() = default;
};

struct Devices;

}  // namespace PLEAT_DETAIL

/// Where a tensor is stored and an expression runs. The default is the CPU.
class Device : public detail::Option {
 public:
  constexpr Device() = default;

  bool is_cpu() const { return backend_ == nullptr; }
  bool is_cuda() const { return !is_cpu(); }
  /// The GPU's number, or -1 for the CPU.
  int index() const { return is_cpu() ? -1 : backend_->index(); }
  /// The `cudaStream_t` on which its work is queued.
  void* stream() const { return is_cpu() ? nullptr : backend_->stream(); }

  /// Waits for the work queued on the device. The CPU queues none.
  void synchronize() const {
    if (is_cuda()) backend_->synchronize();
  }

  /// Two streams of one GPU are different devices.
  friend bool operator==(const Device& a, const Device& b) { return a.backend_ == b.backend_; }

  friend std::ostream& operator<<(std::ostream& stream, const Device& device) {
    if (device.is_cpu()) return stream << "cpu";
    stream << "cuda:" << device.index();
    return device.stream() == detail::default_stream() ? stream : stream << " (stream " << device.stream() << ')';
  }

 private:
  friend detail::Devices;

  const detail::Backend* backend_ = nullptr;
};

inline constexpr Device cpu{};

namespace PLEAT_DETAIL {

/// The way between a device and its back end, which users do not see.
struct Devices {
  /// `cuda_device`, if the program includes <pleat/cuda.hpp>. It is for the tensors of other libraries.
  static inline Device (*open_cuda)(int index, void* stream) = nullptr;

  static const Backend& backend(Device device) { return *device.backend_; }
  static Device of(const Backend& backend) {
    Device device;
    device.backend_ = &backend;
    return device;
  }
};

/// The device of an expression. One that reads no memory has none, and takes that of the operands beside it.
using Placement = std::optional<Device>;

inline Placement common_placement(const char* operation, std::initializer_list<Placement> placements) {
  Placement common;
  for (const Placement& placement : placements) {
    if (common && placement && *common != *placement) {
      fail<DeviceError>(operation, ": the operands are on ", *common, " and ", *placement, "; move one with to()");
    }
    if (placement) common = placement;
  }
  return common;
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
