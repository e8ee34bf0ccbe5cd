//===- QGraphDialect.cpp - The qgraph dialect -----------------------------===//

#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "qgraph/Dialect/QGraph.h"

using namespace mlir;
using namespace mlir::qgraph;

#include "qgraph/Dialect/QGraphDialect.cpp.inc"

namespace {
struct QGraphInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  /// Inlining twice would duplicate an annotation's site name.
  bool isLegalToInline(Operation *op, Region *, bool wouldBeCloned,
                       IRMapping &) const final {
    return !wouldBeCloned || !isa<AnnotateOp>(op);
  }
};
} // namespace

void QGraphDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "qgraph/Dialect/QGraphOps.cpp.inc"
      >();
  addInterfaces<QGraphInliner, VersionedBytecodeInterface>();
}

template <typename Expected>
static LogicalResult expectKind(Operation *op, NamedAttribute attribute,
                                StringRef kind) {
  if (isa<Expected>(attribute.getValue()))
    return success();
  return emitError(op->getLoc())
         << "expected " << attribute.getName() << " to be " << kind;
}

static LogicalResult reportUnknown(Operation *op, NamedAttribute attribute) {
  return emitError(op->getLoc())
         << "unknown or misplaced attribute " << attribute.getName();
}

LogicalResult
QGraphDialect::verifyOperationAttribute(Operation *op,
                                        NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == kDecisionAttr && !isa<StringAttr>(attribute.getValue()))
    return expectKind<DecisionAttr>(op, attribute, "a #qgraph.decision");
  if (name == kLayerAttr || name == kDecisionAttr || name == kReasonAttr ||
      name == kSchemeAttr || name == kKernelAttr)
    return expectKind<StringAttr>(op, attribute, "a string");
  if (name == kProgramsAttr || name == kRescaledAttr)
    return expectKind<ArrayAttr>(op, attribute, "an array");
  if (name == kCalibratedAttr)
    return expectKind<DenseF32ArrayAttr>(op, attribute, "an array of f32");
  if (name == kWeightsAttr) {
    auto names = dyn_cast<ArrayAttr>(attribute.getValue());
    if (names && llvm::all_of(names, llvm::IsaPred<StringAttr>))
      return success();
    return emitError(op->getLoc())
           << "expected " << attribute.getName() << " to be an array of names";
  }
  if (name == kNoAliasAttr || name == kPerTokenAttr || name == kMayRoundAttr ||
      name == kExpandedAttr)
    return success();
  if (name != kVersionAttr)
    return reportUnknown(op, attribute);
  if (failed(expectKind<IntegerAttr>(op, attribute, "an integer")))
    return failure();
  return verifyFormatVersion(
      [&] { return emitError(op->getLoc()); },
      cast<IntegerAttr>(attribute.getValue()).getValue().getSExtValue());
}

LogicalResult
QGraphDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                        NamedAttribute attribute) {
  if (attribute.getName() == kQuantizedAttr)
    return isa<UnitAttr>(attribute.getValue())
               ? success()
               : expectKind<DictionaryAttr>(op, attribute,
                                            "a unit or a dictionary");
  if (attribute.getName() == kCenterAttr)
    return expectKind<DenseF32ArrayAttr>(op, attribute, "an array of f32");
  if (attribute.getName() != kNameAttr)
    return reportUnknown(op, attribute);
  return expectKind<StringAttr>(op, attribute, "a string");
}

LogicalResult QGraphDialect::verifyRegionResultAttribute(
    Operation *op, unsigned region, unsigned result, NamedAttribute attribute) {
  if (attribute.getName() == kLogitsAttr)
    return expectKind<BoolAttr>(op, attribute, "true or false");
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function || attribute.getName() != kAliasesAttr)
    return verifyRegionArgAttribute(op, region, result, attribute);
  for (unsigned earlier : llvm::seq(result))
    if (function.getResultAttr(earlier, kAliasesAttr) == attribute.getValue())
      return emitError(op->getLoc()) << "results " << earlier << " and "
                                     << result << " alias the same argument";
  auto index = dyn_cast<IntegerAttr>(attribute.getValue());
  if (index && index.getValue().ult(function.getNumArguments()) &&
      function.getArgumentTypes()[index.getValue().getZExtValue()] ==
          function.getResultTypes()[result])
    return success();
  return emitError(op->getLoc())
         << "expected " << attribute.getName() << " of result " << result
         << " to be the index of an argument of the same type";
}
