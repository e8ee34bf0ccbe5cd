//===- Steps.cpp - What each call of a run is for -------------------------===//

#include "Lowering/Calls/Program.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::qgraph {

static std::string describeBuffer(Value buffer) {
  auto type = cast<ShapedType>(buffer.getType());
  std::string text;
  llvm::raw_string_ostream os(text);
  for (int64_t size : type.getShape())
    os << (ShapedType::isDynamic(size) ? "?" : std::to_string(size)) << "x";
  os << type.getElementType();
  return text;
}

/// The first buffer is an input, and the last one an output.
Location locateStep(Operation *op, StringRef kind) {
  auto buffers = llvm::filter_to_vector(op->getOperands(), [](Value value) {
    return isa<MemRefType>(value.getType());
  });
  std::string shapes = buffers.empty() ? "" : describeBuffer(buffers.front());
  if (buffers.size() > 1)
    shapes += " -> " + describeBuffer(buffers.back());
  auto name = op->getLoc()->findInstanceOf<NameLoc>();
  return FusedLoc::get(
      op->getContext(), {op->getLoc()},
      Builder(op).getStrArrayAttr(
          {name ? name.getName().getValue() : "", kind, shapes}));
}

std::string describeLoops(Operation *kernel) {
  SetVector<StringRef> parts;
  kernel->walk([&](Operation *step) {
    if (step->getName().getDialectNamespace() == "math")
      parts.insert(step->getName().stripDialect());
    else if (isa<scf::ForOp>(step) && step->getNumResults() != 0)
      parts.insert("reduce");
  });
  return parts.empty() ? "loops" : "loops(" + llvm::join(parts, ",") + ")";
}

std::optional<RunStep> readStep(Location loc) {
  auto fused = dyn_cast<FusedLocWith<ArrayAttr>>(loc);
  if (!fused || fused.getMetadata().size() != 3 ||
      !llvm::all_of(fused.getMetadata(), llvm::IsaPred<StringAttr>))
    return std::nullopt;
  auto texts =
      llvm::to_vector(fused.getMetadata().getAsValueRange<StringAttr>());
  return RunStep{texts[0], texts[1], texts[2]};
}

} // namespace mlir::qgraph
