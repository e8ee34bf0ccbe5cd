//===- Fingerprint.cpp - Hashes of what a model computes ------------------===//

#include "Analysis/Constants.h"
#include "Calibrate/Statistics.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Support/DebugStringHelper.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MD5.h"
#include "llvm/Support/xxhash.h"

namespace mlir::qgraph {

namespace {
/// Hashes each constant where it is used, and other ops where they stand.
class Fingerprinter {
public:
  void add(Operation *op) {
    if (isa<ModuleOp, AnnotateOp, qkernel::ObserveOp>(op) ||
        op->hasTrait<OpTrait::ConstantLike>())
      return;
    operations.update(op->getName().getStringRef());
    for (Value operand : op->getOperands())
      addValue(operand);
    for (Value result : op->getResults())
      addValue(result);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Value argument : block.getArguments())
          addValue(argument);
    auto properties =
        dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
    if (!properties)
      return;
    for (NamedAttribute property : properties)
      update(isa<ElementsAttr>(property.getValue()) && op->getNumOperands() == 0
                 ? constants
                 : operations,
             hash(property.getValue()));
  }

  Fingerprint finish() {
    return {operations.final().digest().str().str(),
            constants.final().digest().str().str()};
  }

private:
  static void update(llvm::MD5 &digest, uint64_t number) {
    digest.update(llvm::utohexstr(number) + ",");
  }

  uint64_t hash(Attribute attribute) {
    auto [entry, isNew] = hashes.try_emplace(attribute);
    if (isNew) {
      std::optional<ArrayRef<char>> bytes = getStoredBytes(attribute);
      entry->second =
          bytes ? llvm::xxh3_64bits(StringRef(bytes->data(), bytes->size()))
                : llvm::xxh3_64bits(debugString(attribute));
    }
    return entry->second;
  }

  void addValue(Value value) {
    while (auto annotate = value.getDefiningOp<AnnotateOp>())
      value = annotate.getInput();
    update(operations, hash(TypeAttr::get(value.getType())));
    if (Attribute constant; matchPattern(value, m_Constant(&constant)))
      update(constants, hash(constant));
    else
      update(operations,
             numbers.try_emplace(value, numbers.size()).first->second);
  }

  llvm::MD5 operations, constants;
  DenseMap<Attribute, uint64_t> hashes;
  DenseMap<Value, uint64_t> numbers;
};
} // namespace

Fingerprint getFingerprint(ModuleOp module) {
  Fingerprinter fingerprinter;
  module->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { fingerprinter.add(op); });
  return fingerprinter.finish();
}

} // namespace mlir::qgraph
