//===- ExpertProduct.cpp - A contraction that may become a moe layer ------===//

#include "Prepare/ExpertProduct.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Layers/Experts.h"

namespace mlir::qgraph {

std::optional<ExpertProduct> analyzeProduct(Operation *op,
                                            unsigned weightNumber) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp || op->getNumResults() != 1 ||
      !isMultiplyAccumulate(*linalgOp.getBlock()) ||
      !llvm::all_of(op->getOperands(), isF32Tensor))
    return std::nullopt;
  ExpertProduct p;
  p.op = linalgOp;
  p.input = &op->getOpOperand(1 - weightNumber);
  p.weight = &op->getOpOperand(weightNumber);
  auto input = getAxisOfLoop(p.op, p.input),
       weight = getAxisOfLoop(p.op, p.weight),
       result = getAxisOfLoop(p.op, p.op.getDpsInitOperand(0));
  if (!input || !weight || !result)
    return std::nullopt;
  std::tie(p.inputAxes, p.weightAxes, p.resultAxes) = {*input, *weight,
                                                       *result};
  p.extents = p.op.getStaticLoopRanges();
  for (int64_t loop : llvm::seq<int64_t>(p.op.getNumLoops())) {
    if (p.extents[loop] == 1 || p.resultAxes[loop] >= 0)
      continue;
    if (p.depth >= 0 || p.inputAxes[loop] < 0 || p.weightAxes[loop] < 0 ||
        p.extents[loop] <= 0)
      return std::nullopt;
    p.depth = loop;
  }
  return p.depth < 0 ? std::nullopt : std::optional(p);
}

bool setColumn(ExpertProduct &p, int64_t loop, int64_t channels) {
  if (p.inputAxes[loop] >= 0 || p.resultAxes[loop] < 0 || channels <= 1 ||
      p.extents[loop] <= 0 || p.extents[loop] % channels != 0)
    return false;
  p.column = loop;
  p.channels = channels;
  p.rows.clear();
  for (auto [other, axis] : llvm::enumerate(p.resultAxes))
    if (axis >= 0 && int64_t(other) != loop && p.extents[other] != 1)
      p.rows.push_back(int64_t(other));
  llvm::sort(p.rows, [&](int64_t a, int64_t b) {
    return p.resultAxes[a] < p.resultAxes[b];
  });
  return true;
}

Value createMap(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                Type element, ValueRange inputs, SmallVector<AffineMap> maps,
                ElementBody body) {
  Value init = tensor::EmptyOp::create(b, sizes, element);
  maps.push_back(b.getMultiDimIdentityMap(sizes.size()));
  return linalg::GenericOp::create(
             b, init.getType(), inputs, init, maps,
             SmallVector(sizes.size(), utils::IteratorType::parallel),
             [&](OpBuilder &builder, Location loc, ValueRange x) {
               ImplicitLocOpBuilder nested(loc, builder);
               linalg::YieldOp::create(nested, body(nested, x));
             })
      .getResult(0);
}

void replaceProduct(ImplicitLocOpBuilder &b, ExpertProduct &p, Value weight,
                    ElementBody choose) {
  Value init = p.op.getDpsInits().front();
  SmallVector<OpFoldResult> sizes;
  SmallVector<AffineExpr> oldLoops(p.extents.size(),
                                   b.getAffineConstantExpr(0));
  Layout resultLayout, merged;
  for (auto [number, loop] : llvm::enumerate(p.rows)) {
    sizes.push_back(
        tensor::getMixedSize(b, b.getLoc(), init, p.resultAxes[loop]));
    oldLoops[loop] = b.getAffineDimExpr(number);
    resultLayout.push_back({p.resultAxes[loop]});
    merged.push_back({int64_t(number)});
  }
  resultLayout.push_back({p.resultAxes[p.column]});
  merged.push_back({int64_t(sizes.size())});
  bool repeats = p.getRepeats() != 1 || sizes.empty();
  if (repeats) {
    sizes.push_back(b.getIndexAttr(p.getRepeats()));
    merged.back().push_back(int64_t(sizes.size()));
  }

  Value choices =
      createMap(b, sizes, b.getI64Type(), {}, {}, [&](auto &b, ValueRange) {
        SmallVector<Value> position(p.extents.size(),
                                    arith::ConstantIndexOp::create(b, 0));
        for (auto [number, loop] : llvm::enumerate(p.rows))
          position[loop] = linalg::IndexOp::create(b, number);
        if (repeats)
          position[p.column] = arith::MulIOp::create(
              b, linalg::IndexOp::create(b, p.rows.size()),
              arith::ConstantIndexOp::create(b, p.channels));
        return choose(b, position);
      });
  oldLoops[p.depth] = b.getAffineDimExpr(sizes.size());
  sizes.push_back(b.getIndexAttr(p.extents[p.depth]));
  AffineMap toInput = p.op.getMatchingIndexingMap(p.input).compose(
      AffineMap::get(sizes.size(), 0, oldLoops, b.getContext()));
  Value input = createMap(b, sizes, b.getF32Type(), p.input->get(), {toInput},
                          [](auto &, ValueRange x) { return x[0]; });

  Value result = createExpertProduct(b, input, choices, weight);
  if (Attribute name = p.op->getAttr(kLayerAttr))
    result.getDefiningOp()->setAttr(kLayerAttr, name);
  result = fromCanonical(b, toCanonical(b, result, merged), resultLayout,
                         getShape(init));
  if (!isZeroInit(init))
    result = linalg::AddOp::create(b, ValueRange{result, init},
                                   createEmptyLike(b, init, b.getF32Type()))
                 .getResult(0);
  p.op->getResult(0).replaceAllUsesWith(result);
}

Value readAt(ImplicitLocOpBuilder &b, Value tensor, ArrayRef<Digit> digits,
             ValueRange position) {
  SmallVector<Value> indices(getShape(tensor).size(),
                             arith::ConstantIndexOp::create(b, 0));
  for (auto [own, digit] : llvm::zip_equal(getDigits(tensor), digits))
    indices[own.axis] = digit.read(b, position);
  return tensor::ExtractOp::create(b, tensor, indices);
}

bool chooseByRow(const ExpertProduct &p, ArrayRef<Digit> digits) {
  return llvm::all_of(digits, [&](const Digit &digit) {
    return digit.isFixed() ||
           (digit.axis == p.column ? digit.unit % p.channels == 0
                                   : p.resultAxes[digit.axis] >= 0);
  });
}

} // namespace mlir::qgraph
