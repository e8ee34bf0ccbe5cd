//===- ScratchConstants.cpp - Freeing weights that a step has replaced ----===//

#include "Simplify/ScratchConstants.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::qgraph {

ScratchConstants::Entries ScratchConstants::find(ModuleOp module) {
  Entries entries;
  module.walk([&](arith::ConstantOp op) {
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue()))
      entries.insert(resource.getRawHandle().getResource());
  });
  return entries;
}

void ScratchConstants::protect(ModuleOp module) {
  kept.insert_range(find(module));
}

void ScratchConstants::replace(Entries used) {
  for (auto *entry : std::exchange(live, std::move(used)))
    if (!live.contains(entry) && !kept.contains(entry))
      entry->setBlob(AsmResourceBlob());
}

} // namespace mlir::qgraph
