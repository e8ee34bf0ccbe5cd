//===- Xpu.cpp - What Baidu's XDNN runs -----------------------------------===//

#include "Targets/Offload/OffloadTarget.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

namespace {
struct XpuTarget final : OffloadTarget {
  using OffloadTarget::OffloadTarget;

  ArrayRef<int32_t> getCodeWidths() const override {
    static constexpr int32_t kWidths[] = {8};
    return kWidths;
  }

  /// Narrow packed weights gain nothing here, so they stay fit for the host.
  TargetConstraints getConstraints() const override {
    TargetConstraints constraints;
    constraints.symmetric = constraints.sparesPackedWeights = true;
    return constraints;
  }

  bool runsOnAccelerator(Operation *op) const override {
    return isa<WeightQuantizeOp>(op) ? isa<func::FuncOp>(op->getParentOp())
                                     : OffloadTarget::runsOnAccelerator(op);
  }

  std::optional<std::string> whyUnsupported(Operation *layer) const override {
    if (isa<qkernel::MoeOp>(layer))
      return "the runtime has no kernel for experts";
    if (getElementTypeOrSelf(getKernelWeights(layer).matrices[0]).isInteger(16))
      return "the vendor takes no zero points in int8 weights";
    for (qkernel::EncodingAttr encoding : getEncodings(layer))
      if (encoding.getZeroPoint() != 0)
        return "its activations must be symmetric, so quantize the float model "
               "with target=xpu";
    ReconstructOp matrix = getPackedWeight(layer);
    if (matrix && (matrix.getGroupBits().size() > 1 || matrix.getZeroPoints() ||
                   matrix.getPermutation()))
      return "packed weights must be symmetric, with one scale a channel and "
             "no permutation, as in W8A16";
    return whyTooDeep(layer);
  }
};
} // namespace

std::unique_ptr<BuiltinTarget> createXpuTarget() {
  return std::make_unique<XpuTarget>("xpu");
}

} // namespace mlir::qgraph
