//===- Machine.h - The memory and streams of the XPU double -----*- C++ -*-===//

#ifndef QRT_DOUBLE_XPU_MACHINE_H
#define QRT_DOUBLE_XPU_MACHINE_H

#include <xpu/xdnn.h>

#include <functional>
#include <memory>

namespace qrt::test::xpu {

struct Allocation;

/// One call of an operator: its checks, then its place in the stream.
class Launch {
public:
  Launch(baidu::xpu::api::Context *context, const char *name);

  void require(bool condition) { isValid &= condition; }
  /// The product of `extents`, which must be positive and fit int32.
  int64_t count(const std::vector<int64_t> &extents);
  /// Where the double keeps `count` elements at the device address `address`.
  template <typename T>
  T *map(T *address, int64_t count) {
    return static_cast<T *>(mapBytes(address, count, sizeof(T)));
  }
  template <typename T>
  T *mapOptional(T *address, int64_t count) {
    return address ? map(address, count) : nullptr;
  }
  /// Queues `work` if the call is valid, and gives the operator's result.
  int submit(std::function<void()> work);

private:
  void *mapBytes(const void *address, int64_t count, int64_t elementBytes);

  baidu::xpu::api::Context *context;
  const char *name;
  bool isValid;
  std::vector<std::shared_ptr<Allocation>> used;
};

/// Ends the process over a misuse that hardware would not report.
[[noreturn]] void die(const char *reason, const char *name);

} // namespace qrt::test::xpu

#endif // QRT_DOUBLE_XPU_MACHINE_H
