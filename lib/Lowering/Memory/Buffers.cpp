//===- Buffers.cpp - Questions about memrefs ------------------------------===//

#include "Lowering/Memory/Buffers.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::qgraph {

Value getBufferSize(ImplicitLocOpBuilder &b, Value buffer, int64_t axis) {
  // The size is the product of these, as far as they have been followed.
  SmallVector<std::pair<Value, int64_t>> factors = {{buffer, axis}};
  Value size;
  while (!factors.empty()) {
    auto [view, own] = factors.pop_back_val();
    auto type = dyn_cast<MemRefType>(view.getType());
    Operation *op =
        type && type.isDynamicDim(own) ? view.getDefiningOp() : nullptr;
    if (auto collapse = dyn_cast_or_null<memref::CollapseShapeOp>(op)) {
      SmallVector<ReassociationIndices, 4> groups =
          collapse.getReassociationIndices();
      for (int64_t part : groups[own])
        factors.emplace_back(collapse.getSrc(), part);
      continue;
    }
    auto expand = dyn_cast_or_null<memref::ExpandShapeOp>(op);
    Value factor = expand
                       ? getValueOrCreateConstantIndexOp(
                             b, b.getLoc(), expand.getMixedOutputShape()[own])
                       : b.createOrFold<memref::DimOp>(view, own);
    size = size ? b.createOrFold<arith::MulIOp>(factor, size) : factor;
  }
  return size;
}

} // namespace mlir::qgraph
