//===- FormatVersion.cpp - The version of stored IR -----------------------===//

#include "Dialect/QGraph/FormatVersion.h"
#include "Dialect/Common.h"
#include "mlir/IR/Builders.h"

namespace mlir::qgraph {

void stampFormatVersion(ModuleOp module) {
  module->setAttr(kVersionAttr,
                  Builder(module).getI64IntegerAttr(kFormatVersion));
}

bool isBeforeLowering(Operation *op) {
  return isa<ModuleOp>(op) && op->hasAttr(kVersionAttr) &&
         !op->hasAttr(kProgramsAttr) && !op->hasAttr(kExpandedAttr);
}

LogicalResult verifyFormatVersion(function_ref<InFlightDiagnostic()> emitError,
                                  int64_t version) {
  if (version >= 1 && version <= kFormatVersion)
    return success();
  return emitError() << "this file has QGraph format version " << version
                     << ", but this release reads versions 1 to "
                     << kFormatVersion;
}

void VersionedBytecodeInterface::writeVersion(
    DialectBytecodeWriter &writer) const {
  writer.writeVarInt(kFormatVersion);
}

std::unique_ptr<DialectVersion>
VersionedBytecodeInterface::readVersion(DialectBytecodeReader &reader) const {
  uint64_t version = 0;
  if (failed(reader.readVarInt(version)) ||
      failed(verifyFormatVersion([&] { return reader.emitError(); },
                                 static_cast<int64_t>(version))))
    return nullptr;
  return std::make_unique<DialectVersion>();
}

} // namespace mlir::qgraph
