//===- OffloadTarget.h - Devices that run only some layers ------*- C++ -*-===//
//
// An accelerator runs quantized layers with weights on its vendor's kernels.
// The rest of a model stays on the host.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_TARGETS_OFFLOAD_OFFLOADTARGET_H
#define QGRAPH_LIB_TARGETS_OFFLOAD_OFFLOADTARGET_H

#include "Targets/RuntimeTarget.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

class OffloadTarget : public RuntimeTarget {
public:
  using RuntimeTarget::RuntimeTarget;

  RuntimeKind getRuntimeKind() const override {
    return RuntimeKind::Accelerator;
  }
  TargetConstraints getConstraints() const override { return {}; }
  std::optional<std::string> whyRejected(Operation *kernel) const override;
  bool runsOnAccelerator(Operation *op) const override;
  void buildPipeline(OpPassManager &passes) const override;

protected:
  /// Why the vendor has no kernel for a layer with signed 8-bit or packed
  /// operands, or nothing if it has one.
  virtual std::optional<std::string> whyUnsupported(Operation *layer) const = 0;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_OFFLOAD_OFFLOADTARGET_H
