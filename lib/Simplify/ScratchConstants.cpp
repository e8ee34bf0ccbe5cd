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

void renameNewConstants(ModuleOp module, ModuleOp source) {
  auto &blobs =
      DenseResourceElementsHandle::getManagerInterface(module.getContext());
  ScratchConstants::Entries old = ScratchConstants::find(source);
  DenseMap<const void *, std::optional<DenseResourceElementsHandle>> renamed;
  module.walk([&](arith::ConstantOp op) {
    auto value = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    auto *entry = value ? value.getRawHandle().getResource() : nullptr;
    if (!entry || old.contains(entry))
      return;
    std::optional<DenseResourceElementsHandle> &handle = renamed[entry];
    if (!handle)
      handle =
          blobs.insert((entry->getKey().rtrim("_0123456789") + ".mix").str(),
                       std::exchange(*entry->getBlob(), AsmResourceBlob()));
    op.setValueAttr(DenseResourceElementsAttr::get(value.getType(), *handle));
  });
}

} // namespace mlir::qgraph
