//===- PlainProducts.cpp - Products that miss the kernels -----------------===//

#include "Analysis/Elementwise.h"
#include "Dialect/Common.h"
#include "Layers/Products.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qgraph/Dialect/QKernel.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

double countTrips(Operation *op) {
  double trips = 1;
  for (auto loop = op->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    if (std::optional<APInt> count = loop.getStaticTripCount())
      trips *= count->roundToDouble();
  return trips;
}

static double estimateElements(ArrayRef<int64_t> sizes) {
  double count = 1;
  for (int64_t size : sizes)
    count *= double(ShapedType::isDynamic(size) ? kUsualSize : size);
  return count;
}

/// Goes back through casts, and through the subtraction of a zero point.
static Value skipScalarCasts(Value scalar) {
  while (
      isa_and_nonnull<CastOpInterface, arith::SubIOp>(scalar.getDefiningOp()))
    scalar = scalar.getDefiningOp()->getOperand(0);
  return scalar;
}

static OpOperand *getInputBehind(linalg::LinalgOp op, Value scalar) {
  OpOperand *operand = getOperandOf(op, skipScalarCasts(scalar));
  return operand && op.isDpsInput(operand) ? operand : nullptr;
}

/// How many of the two factors of `scalar` are read again along some loop.
/// None are in a dot product or a variance, which no kernel would speed up.
static int countReusedFactors(linalg::LinalgOp op, Value scalar) {
  Operation *product = skipScalarCasts(scalar).getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return 0;
  int reused = 0;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  for (Value factor : product->getOperands()) {
    OpOperand *input = getInputBehind(op, factor);
    if (!input)
      return 0;
    AffineMap map = op.getMatchingIndexingMap(input);
    reused += map.getNumResults() != 0 &&
              llvm::any_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
                return extents[loop] != 1 && !map.isFunctionOfDim(loop);
              });
  }
  return reused;
}

/// Whether `op` sums products of any type, its own or those of the op before.
static bool sumsProducts(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0 || op.getNumDpsInits() != 1)
    return false;
  Operation *sum = skipScalarCasts(getYielded(op)).getDefiningOp();
  if (!isa_and_nonnull<arith::AddFOp, arith::AddIOp>(sum))
    return false;
  return llvm::any_of(sum->getOperands(), [&](Value term) {
    OpOperand *input = getInputBehind(op, term);
    if (!input)
      return countReusedFactors(op, term) != 0;
    // With one factor broadcast, this is only a weighted sum.
    linalg::LinalgOp terms = asElementwise(input->get().getDefiningOp());
    return terms && countReusedFactors(terms, getYielded(terms)) == 2;
  });
}

static double estimateKernelWork(Operation *op) {
  auto perResult = [&](ArrayRef<int64_t> depth) {
    return estimateElements(getShape(op->getResult(0))) *
           estimateElements(depth);
  };
  if (auto convolution = dyn_cast<qkernel::Conv2DOp>(op))
    return perResult(getShape(convolution.getWeight()).drop_front());
  if (isa<qkernel::LinearOp, qkernel::MatmulOp, qkernel::MoeOp>(op))
    return perResult(getShape(op->getOperand(0)).take_back());
  return 0;
}

static std::string describeProduct(Operation *op) {
  auto name = op->getAttrOfType<StringAttr>(kLayerAttr);
  if (auto location = op->getLoc()->findInstanceOf<NameLoc>();
      location && !name)
    name = location.getName();
  return name ? "'" + name.str() + "'"
              : "this '" + op->getName().getStringRef().str() + "'";
}

void warnOfPlainProducts(Operation *model, ArrayRef<Layer> layers) {
  DenseSet<Operation *> matched;
  for (const Layer &layer : layers)
    matched.insert_range(layer.ops);
  SmallVector<std::pair<Operation *, double>> plain;
  double total = 0;
  model->walk([&](Operation *op) {
    double work = estimateKernelWork(op) * countTrips(op);
    if (auto loops = dyn_cast<linalg::LinalgOp>(op);
        loops && sumsProducts(loops)) {
      work = estimateElements(loops.getStaticLoopRanges()) * countTrips(op);
      if (work != 0 && !matched.contains(op))
        plain.emplace_back(op, work);
    }
    total += work;
  });
  for (auto [op, work] : plain)
    emitWarning(op->getLoc())
        << describeProduct(op)
        << " fits no kernel, so it runs as plain loops; it has "
        << llvm::formatv("{0:P1}", work / total).str()
        << " of the model's multiply-adds";
}

} // namespace mlir::qgraph
