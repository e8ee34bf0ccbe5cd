//===- ExpertProduct.cpp - A contraction that may become a moe layer ------===//

#include "Prepare/ExpertProduct.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

std::optional<ExpertProduct> analyzeProduct(Operation *op,
                                            unsigned weightNumber) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!isOnF32Tensors(op) || !isMultiplyAccumulate(*linalgOp.getBlock()))
    return std::nullopt;
  ExpertProduct product;
  product.op = linalgOp;
  product.input = &op->getOpOperand(1 - weightNumber);
  product.weight = &op->getOpOperand(weightNumber);
  auto input = getAxisOfLoop(product.op, product.input),
       weight = getAxisOfLoop(product.op, product.weight),
       result = getAxisOfLoop(product.op, product.op.getDpsInitOperand(0));
  if (!input || !weight || !result)
    return std::nullopt;
  std::tie(product.inputAxes, product.weightAxes,
           product.resultAxes) = {*input, *weight, *result};
  product.extents = product.op.getStaticLoopRanges();
  for (int64_t loop : llvm::seq<int64_t>(product.op.getNumLoops())) {
    if (product.extents[loop] == 1 || product.resultAxes[loop] >= 0)
      continue;
    if (product.depth >= 0 || product.inputAxes[loop] < 0 ||
        product.weightAxes[loop] < 0 || product.extents[loop] <= 0)
      return std::nullopt;
    product.depth = loop;
  }
  return product.depth < 0 ? std::nullopt : std::optional(product);
}

bool setColumn(ExpertProduct &product, int64_t loop, int64_t channels) {
  if (product.inputAxes[loop] >= 0 || product.resultAxes[loop] < 0 ||
      channels <= 1 || product.extents[loop] <= 0 ||
      product.extents[loop] % channels != 0)
    return false;
  product.column = loop;
  product.channels = channels;
  product.rows.clear();
  for (auto [other, axis] : llvm::enumerate(product.resultAxes))
    if (axis >= 0 && int64_t(other) != loop && product.extents[other] != 1)
      product.rows.push_back(int64_t(other));
  llvm::sort(product.rows, [&](int64_t a, int64_t b) {
    return product.resultAxes[a] < product.resultAxes[b];
  });
  return true;
}

void replaceProduct(ImplicitLocOpBuilder &b, ExpertProduct &product,
                    Value weight, ElementBody choose) {
  Value init = product.op.getDpsInits().front();
  SmallVector<OpFoldResult> sizes;
  SmallVector<AffineExpr> oldLoops(product.extents.size(),
                                   b.getAffineConstantExpr(0));
  Layout resultLayout, merged;
  for (auto [number, loop] : llvm::enumerate(product.rows)) {
    sizes.push_back(
        tensor::getMixedSize(b, b.getLoc(), init, product.resultAxes[loop]));
    oldLoops[loop] = b.getAffineDimExpr(number);
    resultLayout.push_back({product.resultAxes[loop]});
    merged.push_back({int64_t(number)});
  }
  resultLayout.push_back({product.resultAxes[product.column]});
  merged.push_back({int64_t(sizes.size())});
  bool repeats = product.getRepeats() != 1 || sizes.empty();
  if (repeats) {
    sizes.push_back(b.getIndexAttr(product.getRepeats()));
    merged.back().push_back(int64_t(sizes.size()));
  }

  Value choices =
      createMap(b, sizes, b.getI64Type(), {}, {}, [&](auto &b, ValueRange) {
        SmallVector<Value> position(product.extents.size(),
                                    arith::ConstantIndexOp::create(b, 0));
        for (auto [number, loop] : llvm::enumerate(product.rows))
          position[loop] = linalg::IndexOp::create(b, number);
        if (repeats)
          position[product.column] = arith::MulIOp::create(
              b, linalg::IndexOp::create(b, product.rows.size()),
              arith::ConstantIndexOp::create(b, product.channels));
        return choose(b, position);
      });
  oldLoops[product.depth] = b.getAffineDimExpr(sizes.size());
  sizes.push_back(b.getIndexAttr(product.extents[product.depth]));
  AffineMap toInput =
      product.op.getMatchingIndexingMap(product.input)
          .compose(AffineMap::get(sizes.size(), 0, oldLoops, b.getContext()));
  Value input = createMap(b, sizes, b.getF32Type(), product.input->get(),
                          {toInput}, [](auto &, ValueRange x) { return x[0]; });

  Value result = createExpertProduct(b, input, choices, weight);
  if (Attribute name = product.op->getAttr(kLayerAttr))
    result.getDefiningOp()->setAttr(kLayerAttr, name);
  result = fromCanonical(b, toCanonical(b, result, merged), resultLayout,
                         getShape(init));
  if (!isZeroInit(init))
    result = linalg::AddOp::create(b, ValueRange{result, init},
                                   createEmptyLike(b, init, b.getF32Type()))
                 .getResult(0);
  product.op->getResult(0).replaceAllUsesWith(result);
}

Value readAt(ImplicitLocOpBuilder &b, Value tensor, ArrayRef<SubIndex> parts,
             ValueRange position) {
  SmallVector<Value> indices(getShape(tensor).size(),
                             arith::ConstantIndexOp::create(b, 0));
  for (auto [own, part] : llvm::zip_equal(getSubIndices(tensor), parts))
    indices[own.axis] = part.read(b, position);
  return tensor::ExtractOp::create(b, tensor, indices);
}

bool chooseByRow(const ExpertProduct &product, ArrayRef<SubIndex> parts) {
  return llvm::all_of(parts, [&](const SubIndex &part) {
    return part.isFixed() ||
           (part.axis == product.column ? part.stride % product.channels == 0
                                        : product.resultAxes[part.axis] >= 0);
  });
}

} // namespace mlir::qgraph
