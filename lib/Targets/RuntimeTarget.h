//===- RuntimeTarget.h - Targets that call our runtimes ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_RUNTIMETARGET_H
#define QGRAPH_LIB_TARGETS_RUNTIMETARGET_H

#include "Lowering/Kernels/Kernels.h"
#include "qgraph/LoweringPasses.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

/// A target that takes whatever has a reference expansion.
class BuiltinTarget : public Target {
public:
  explicit BuiltinTarget(StringRef name) : name(name) {}

  TargetConstraints getConstraints() const override {
    return TargetConstraints::getNone();
  }
  std::optional<std::string> whyRejected(Operation *kernel) const override {
    return whyNotExpandable(kernel);
  }

  const std::string name;
};

/// One whose lowered code calls a runtime of qrt/qrt.h.
class RuntimeTarget : public BuiltinTarget {
public:
  using BuiltinTarget::BuiltinTarget;
  std::optional<std::string> whyRejected(Operation *kernel) const override;
  StringRef getRuntimeName() const override { return name; }

protected:
  /// Whether the runtime computes attention, and encodes the rows of its
  /// caches.
  virtual bool hasAttention() const { return false; }
  /// These leave kernel form, with only the kernels that a runtime has.
  void addKernelPasses(OpPassManager &passes) const;
  /// These go from there to calls and linalg ops on buffers, in run functions.
  void addBufferPasses(OpPassManager &passes) const;
};

/// The products in each sum of a kernel with dense integer weights, else 0.
int64_t countProducts(Operation *kernel);
/// Why int32 might not hold a kernel's sums of 8-bit products, or nothing.
std::optional<std::string> whyTooDeep(Operation *kernel);

std::unique_ptr<BuiltinTarget> createAscendTarget();
std::unique_ptr<BuiltinTarget> createCpuTarget();
std::unique_ptr<BuiltinTarget> createCudaTarget();
std::unique_ptr<BuiltinTarget> createLinalgTarget();
std::unique_ptr<BuiltinTarget> createXpuTarget();

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_RUNTIMETARGET_H
