//===- Context.h - The XPU runtime's context --------------------*- C++ -*-===//

#ifndef QRT_XPU_CONTEXT_H
#define QRT_XPU_CONTEXT_H

#include "Device/DeviceContext.h"
#include "qrt/xpu.h"

#include <xpu/xdnn.h>

namespace qrt::xpu {

namespace xdnn = baidu::xpu::api;

/// XDNN also has overloads for vectors of int, so a braced list is ambiguous.
using Extents = std::vector<int64_t>;

/// XDNN describes int8 data by the real value of this code, not by a scale.
constexpr float kLargestCode = 127;

class Context : public DeviceContext {
public:
  static constexpr RuntimeId kRuntime = {"qrt_xpu"};

  Context();
  ~Context();

  qrt_status create(const qrt_device_options *options);

  /// Turns the result of the operator `name` into a status.
  qrt_status checkOperator(int code, const char *name);

  xdnn::Context *operators = nullptr;
};

/// Queues XDNN's operator `name`, or returns the failure.
#define QRT_XDNN(context, name, ...)                                           \
  QRT_TRY((context).checkOperator(                                             \
      xdnn::name((context).operators, __VA_ARGS__), #name))

} // namespace qrt::xpu

#endif // QRT_XPU_CONTEXT_H
