//===- QKernelDialect.cpp - The qkernel dialect ---------------------------===//

#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "qgraph/Dialect/QKernel.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qkernel;

#include "qgraph/Dialect/QKernelDialect.cpp.inc"
#include "qgraph/Dialect/QKernelInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "qgraph/Dialect/QKernelAttrs.cpp.inc"

namespace {
struct QKernelInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void QKernelDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "qgraph/Dialect/QKernelAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "qgraph/Dialect/QKernelOps.cpp.inc"
      >();
  addInterfaces<QKernelInliner, qgraph::VersionedBytecodeInterface>();
}

LogicalResult EncodingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   FloatAttr scale, int64_t zeroPoint,
                                   int64_t min, int64_t max, unsigned bits,
                                   bool, qgraph::Rounding) {
  if (bits != 8 && bits != 16)
    return emitError() << "expected 8 or 16 bits, but got " << bits;
  return success(
      succeeded(qgraph::verifyScale(
          emitError, static_cast<float>(scale.getValueAsDouble()))) &&
      succeeded(qgraph::verifyRange(emitError, min, max, bits)) &&
      succeeded(qgraph::verifyZeroPoint(emitError, zeroPoint, min, max)));
}
