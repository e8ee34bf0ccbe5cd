//===- Ascend.cpp - What Huawei's CANN runs -------------------------------===//

#include "Dialect/Common.h"
#include "Targets/Offload/OffloadTarget.h"

namespace mlir::qgraph {

namespace {
struct AscendTarget final : OffloadTarget {
  using OffloadTarget::OffloadTarget;

  ArrayRef<int32_t> getCodeWidths() const override {
    static constexpr int32_t kWidths[] = {4, 8};
    return kWidths;
  }

  std::optional<std::string> whyUnsupported(Operation *layer) const override {
    if (auto moe = dyn_cast<qkernel::MoeOp>(layer); moe && !moe.getRowScales())
      return "experts need W8A8_DYNAMIC there";
    auto convolution = dyn_cast<qkernel::Conv2DOp>(layer);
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
};
} // namespace

std::unique_ptr<BuiltinTarget> createAscendTarget() {
  return std::make_unique<AscendTarget>("ascend");
}

} // namespace mlir::qgraph
