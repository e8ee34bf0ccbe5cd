//===- Accelerators.cpp - What Ascend and XPU accept ----------------------===//

#include "Targets/Offload/Accelerators.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Targets/Targets.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

using namespace qkernel;

static bool hasIntegerInput(Operation *layer) {
  return getElementTypeOrSelf(layer->getOperand(0)).isInteger();
}

static SmallVector<EncodingAttr> getEncodings(Operation *layer) {
  SmallVector<EncodingAttr> encodings;
  for (NamedAttribute attribute : layer->getAttrs())
    if (auto encoding = dyn_cast<EncodingAttr>(attribute.getValue()))
      encodings.push_back(encoding);
  return encodings;
}

/// Null for a kernel without weights.
static Value getWeight(Operation *kernel) {
  return TypeSwitch<Operation *, Value>(kernel)
      .Case<LinearOp, Conv2DOp>([](auto op) { return op.getWeight(); })
      .Case([](MoeOp op) { return op.getWeights().front(); })
      .Default(Value());
}

static ReconstructOp getPackedWeight(Operation *layer) {
  return getWeight(layer).getDefiningOp<ReconstructOp>();
}

/// The products in each sum of a kernel with dense integer weights, else 0.
static int64_t countProducts(Operation *kernel) {
  Value weight = getWeight(kernel);
  if (!weight || !getElementTypeOrSelf(weight).isInteger())
    return 0;
  return ShapedType::getNumElements(getShape(weight).drop_front());
}

std::optional<std::string> whyTooDeep(Operation *kernel) {
  if (countProducts(kernel) > 131071)
    return "its integer sums have over 131,071 products";
  return std::nullopt;
}

static bool belongsOnDevice(Operation *kernel) {
  return getWeight(kernel) &&
         (hasIntegerInput(kernel) || getPackedWeight(kernel));
}

static std::optional<std::string> whyNotOnAscend(Operation *layer) {
  if (auto moe = dyn_cast<MoeOp>(layer); moe && !moe.getRowScales())
    return "experts need W8A8_DYNAMIC there";
  auto convolution = dyn_cast<Conv2DOp>(layer);
  if (!convolution)
    return std::nullopt;
  if (convolution.getGroups() != 1)
    return "the vendor has no grouped or depthwise int8 convolution";
  if (*llvm::max_element(convolution.getStrides()) > 63 ||
      *llvm::max_element(convolution.getPadding()) > 255 ||
      *llvm::max_element(convolution.getDilations()) > 255)
    return "strides end at 63 there, and padding and dilation at 255";
  // An input less its zero point reaches 255.
  int64_t largestWeight =
      getElementTypeOrSelf(convolution.getWeight()).isInteger(8) ? 128 : 255;
  if (countProducts(layer) * 255 * largestWeight > INT32_MAX)
    return "its sums might pass int32";
  ArrayRef<int64_t> padding = convolution.getPadding();
  for (auto [axis, size] : llvm::enumerate(getShape(convolution.getInput())))
    if (size + (axis == 1 || axis == 2 ? padding[axis - 1] + padding[axis + 1]
                                       : 0) >=
        1000000)
      return "a convolution's extents must be below 1,000,000 there";
  return std::nullopt;
}

static std::optional<std::string> whyNotOnXpu(Operation *layer) {
  if (isa<MoeOp>(layer))
    return "the runtime has no kernel for experts";
  if (getElementTypeOrSelf(getWeight(layer)).isInteger(16))
    return "the vendor takes no zero points in int8 weights";
  for (EncodingAttr encoding : getEncodings(layer))
    if (encoding.getZeroPoint() != 0)
      return "its activations must be symmetric, so quantize the float model "
             "with target=xpu";
  ReconstructOp matrix = getPackedWeight(layer);
  if (matrix && (matrix.getGroupBits().size() > 1 || matrix.getZeroPoints() ||
                 matrix.getPermutation()))
    return "packed weights must be symmetric, with one scale a channel and no "
           "permutation, as in W8A16";
  return whyTooDeep(layer);
}

ArrayRef<Accelerator> getAccelerators() {
  static constexpr int32_t kAscendWidths[] = {4, 8}, kXpuWidths[] = {8};
  // Narrow packed weights gain nothing on XPU, so they stay fit for the host.
  static const TargetConstraints kXpuConstraints = [] {
    TargetConstraints constraints;
    constraints.symmetric = constraints.sparesPackedWeights = true;
    return constraints;
  }();
  static const Accelerator kAccelerators[] = {
      {"ascend", {}, whyNotOnAscend, kAscendWidths},
      {"xpu", kXpuConstraints, whyNotOnXpu, kXpuWidths,
       /*quantizesWeights=*/true}};
  return kAccelerators;
}

const Accelerator *findAccelerator(StringRef target) {
  for (const Accelerator &accelerator : getAccelerators())
    if (target.equals_insensitive(accelerator.name))
      return &accelerator;
  return nullptr;
}

std::optional<std::string> Accelerator::whyRejected(Operation *kernel) const {
  if (!belongsOnDevice(kernel))
    return std::nullopt;
  if (!isa<func::FuncOp>(kernel->getParentOp()))
    return "it lies inside a loop or a branch";
  for (EncodingAttr encoding : getEncodings(kernel)) {
    if (encoding.getBits() != 8 || encoding.isUnsigned())
      return "integer activations must be signed and have 8 bits";
    if (encoding.isFixedPoint())
      return "the runtime does not requantize in fixed point";
  }
  if (getPackedWeight(kernel) && hasIntegerInput(kernel))
    return "packed weights need float activations there";

  return whyUnsupported(kernel);
}

bool Accelerator::runs(Operation *kernel) const {
  if (isa<WeightQuantizeOp>(kernel))
    return quantizesWeights && isa<func::FuncOp>(kernel->getParentOp());
  return belongsOnDevice(kernel) && !whyRejected(kernel);
}

void Accelerator::remarkOnLayers(ModuleOp module) const {
  module.walk([&](Operation *op) {
    if (!belongsOnDevice(op))
      return;
    if (std::optional<std::string> reason = whyRejected(op)) {
      emitRemark(op->getLoc())
          << "'" << getKernelName(op) << "' runs on the host, not on '" << name
          << "': " << *reason;
      return;
    }
    ReconstructOp matrix = getPackedWeight(op);
    ArrayRef<int32_t> bits =
        matrix ? matrix.getGroupBits() : ArrayRef<int32_t>();
    if (bits.empty() ||
        (llvm::all_equal(bits) && llvm::is_contained(widths, bits.front())))
      return;
    emitRemark(op->getLoc())
        << "the codes of '" << getKernelName(op) << "' are widened to "
        << *llvm::lower_bound(widths, *llvm::max_element(bits)) << " bits on '"
        << name << "', without loss";
  });
}

} // namespace mlir::qgraph
