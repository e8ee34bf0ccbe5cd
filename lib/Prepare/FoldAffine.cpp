//===- FoldAffine.cpp - Folding batch norm and bias -----------------------===//
//
// a * (x . w + bias) + b = x . (a * w) + (a * bias + b), for each channel.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Products.h"
#include "Prepare/Prepare.h"

namespace mlir::qgraph {

/// Composes `affine` with the affine ops after a product, and returns their
/// inputs. Follows only single uses, since other readers need the unfolded
/// value.
static SmallVector<OpOperand *> composeChain(const Layer &layer,
                                             ChannelAffine &affine) {
  SmallVector<OpOperand *> chain;
  SmallVector<int64_t> axes(getChannelAxes(layer));
  Value value = layer.result;
  while (OpOperand *use = getOnlyUse(value)) {
    if (getViewedOperand(use->getOwner()) == use) {
      auto followed = followChannels(use->getOwner(), axes);
      if (!followed)
        break;
      axes = *followed;
    } else if (std::optional<ChannelAffine> next = matchAffine(*use, axes)) {
      for (auto [scale, shift, a, b] : llvm::zip_equal(
               affine.scale, affine.shift, next->scale, next->shift)) {
        scale *= a;
        shift = a * shift + b;
      }
      chain.push_back(use);
    } else {
      break;
    }
    value = use->getOwner()->getResult(0);
  }
  return chain;
}

static bool scaleWeight(OpBuilder &builder, const LayerOperand &weight,
                        ArrayRef<double> scale, StringRef name) {
  std::optional<StridedConstant> constant = readConstant(weight.get());
  if (!constant)
    return false;
  SmallVector<int64_t> axes = constant->getStoredAxes(flatten(weight.layout));
  SmallVector<int64_t> shape = pick(constant->shape, axes);
  std::vector<float> values = constant->gather<float>(axes);
  StridedView channels = getViewAlong(constant->shape, weight.layout.front());
  float *next = values.data();
  forEachOffset(shape, pick(channels.strides, axes), 0, [&](int64_t channel) {
    *next = static_cast<float>(*next * scale[channel]);
    ++next;
  });
  Value folded = createConstant(builder, weight.edge->getOwner()->getLoc(),
                                shape, values, name + ".weight");
  weight.edge->set(createBroadcastLike(builder, folded, axes, weight.get()));
  return true;
}

static void foldChain(const Layer &layer, OpOperand &init) {
  const LayerOperand &weight = *layer.find(OperandRole::Weight);
  ArrayRef<int64_t> axes = getChannelAxes(layer);
  SmallVector<int64_t> shape = pick(getShape(layer.result), axes);
  if (hasFixedScale(weight.get()) || hasFixedScale(init.get()) ||
      ShapedType::isDynamicShape(shape))
    return;
  std::vector<double> bias(ShapedType::getNumElements(shape));
  if (!isZeroInit(init.get())) {
    std::optional<StridedConstant> constant = readConstant(init.get());
    if (!constant)
      return;
    bias = constant->gather<double>(axes);
  }

  OpBuilder builder(layer.anchor);
  ChannelAffine affine = {std::vector<double>(bias.size(), 1), std::move(bias)};
  SmallVector<OpOperand *> chain = composeChain(layer, affine);
  bool scales = llvm::any_of(affine.scale, [](double a) { return a != 1; });
  if (chain.empty() ||
      (scales && !scaleWeight(builder, weight, affine.scale, layer.name)))
    return;
  Value folded = createConstant(
      builder, layer.anchor->getLoc(), shape,
      std::vector<float>(affine.shift.begin(), affine.shift.end()),
      layer.name + ".bias");
  init.set(createBroadcastLike(builder, folded, axes, init.get()));
  for (OpOperand *input : chain) {
    Operation *op = input->getOwner();
    op->getResult(0).replaceAllUsesWith(input->get());
    op->erase();
  }
}

/// product(init) = product(0) + init.
static void detachInit(Operation *product, OpOperand &init) {
  ImplicitLocOpBuilder b(product->getLoc(), product);
  Value addend = init.get(), result = product->getResult(0);
  Value empty = createEmptyLike(b, addend, b.getF32Type());
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  init.set(linalg::FillOp::create(b, zero, empty).getResult(0));
  b.setInsertionPointAfter(product);
  auto sum = linalg::AddOp::create(b, ValueRange{result, addend}, empty);
  result.replaceAllUsesExcept(sum.getResult(0), sum);
}

void foldAffineChains(ModuleOp module) {
  SmallVector<Layer, 0> products;
  module.walk([&](linalg::LinalgOp op) {
    if (std::optional<Layer> layer = matchProduct(op))
      products.push_back(std::move(*layer));
  });
  for (auto [index, layer] : llvm::enumerate(products)) {
    // Upstream takes quadratic time to tell equal resource names apart.
    layer.name = "folded_" + std::to_string(index);
    OpOperand &init =
        *cast<linalg::LinalgOp>(layer.anchor).getDpsInitOperand(0);
    bool weighted = layer.find(OperandRole::Weight);
    if (!isZeroInit(init.get()) &&
        !(weighted && isBias(init.get(), getChannelAxes(layer))))
      detachInit(layer.anchor, init);
    if (weighted)
      foldChain(layer, init);
  }
}

} // namespace mlir::qgraph
