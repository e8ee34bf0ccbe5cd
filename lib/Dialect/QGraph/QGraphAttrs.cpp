//===- QGraphAttrs.cpp - Quantization specs -------------------------------===//

#include "Dialect/Common.h"
#include "mlir/IR/DialectImplementation.h"
#include "qgraph/Dialect/QGraph.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qgraph;

#include "qgraph/Dialect/QGraphEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "qgraph/Dialect/QGraphAttrs.cpp.inc"

void QGraphDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "qgraph/Dialect/QGraphAttrs.cpp.inc"
      >();
}

static LogicalResult verifyStorage(function_ref<InFlightDiagnostic()> emitError,
                                   IntegerType storage, int64_t min,
                                   int64_t max) {
  unsigned bits = storage.getWidth();
  if (storage.isSigned() || (bits != 8 && bits != 16))
    return emitError() << "expected storage i8, ui8, i16 or ui16, but got "
                       << storage;
  if (failed(verifyRange(emitError, min, max, bits)))
    return failure();
  if (storage.isUnsigned() ? min < 0 : !llvm::isIntN(bits, max))
    return emitError() << "range [" << min << ", " << max << "] does not fit "
                       << storage;
  return success();
}

LogicalResult SpecAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               IntegerType storage, int64_t min, int64_t max,
                               bool symmetric, Granularity granularity,
                               bool dynamic, StringRef observer,
                               bool powerOfTwo, Rounding, int64_t groupSize,
                               DenseI32ArrayAttr groupBits) {
  if (failed(verifyStorage(emitError, storage, min, max)))
    return failure();
  if (symmetric && !storage.isUnsigned() && (min >= 0 || max <= 0))
    return emitError() << "expected a signed symmetric range to surround 0, "
                          "but got ["
                       << min << ", " << max << "]";
  if (dynamic && (storage.isUnsigned() ? symmetric || min != 0 : !symmetric))
    return emitError() << "expected a dynamic spec to be signed and symmetric, "
                          "or else unsigned, affine and from 0";
  bool hasGroups = granularity == Granularity::Group;
  if (hasGroups && (!storage.isUnsignedInteger(8) || min != 0 ||
                    !llvm::isPowerOf2_64(max + 1) || powerOfTwo))
    return emitError() << "expected a spec with groups to be ui8 from 0 to "
                          "2^bits - 1, with free scales";
  if (groupSize < 0 || groupSize > INT32_MAX || (groupSize != 0 && !hasGroups))
    return emitError()
           << "expected a group_size from 0 to 2^31 - 1, and only with groups";
  auto isWidth = [](int32_t bits) { return bits >= 1 && bits <= 8; };
  if (groupBits &&
      (!hasGroups || !llvm::all_of(groupBits.asArrayRef(), isWidth)))
    return emitError()
           << "expected group_bits from 1 to 8, and only with groups";
  if (dynamic && powerOfTwo)
    return emitError() << "expected a power-of-two spec to be static";
  if (granularity == Granularity::Token && !dynamic)
    return emitError() << "expected a per-token spec to be dynamic";
  if (granularity == Granularity::Kernel &&
      (!dynamic || !storage.isSignlessInteger(8)))
    return emitError() << "expected a kernel spec to be i8 and dynamic";
  return success();
}

SpecAttr SpecAttr::withObserver(StringRef observer) const {
  return get(getContext(), getStorage(), getMin(), getMax(), getSymmetric(),
             getGranularity(), getDynamic(), observer, getPowerOfTwo(),
             getRounding(), getGroupSize(), getGroupBits());
}

LogicalResult
FixedSpecAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                      IntegerType storage, int64_t min, int64_t max,
                      FloatAttr scale, int64_t zeroPoint) {
  return success(
      succeeded(verifyStorage(emitError, storage, min, max)) &&
      succeeded(verifyScale(emitError,
                            static_cast<float>(scale.getValueAsDouble()))) &&
      succeeded(verifyZeroPoint(emitError, zeroPoint, min, max)));
}
