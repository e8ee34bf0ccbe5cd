//===- Chains.cpp - Layers between which a scale can move -----------------===//

#include "Analysis/Elementwise.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Layers/Products.h"
#include "qgraph/Kind.h"
#include "qgraph/Weights.h"

namespace mlir::qgraph {

namespace {
struct ChainFinder {
  bool findReaders(Value value, ArrayRef<int64_t> axes,
                   SmallVectorImpl<const Layer *> &readers) const;

  DenseMap<OpOperand *, const Layer *> products, pools;
};
} // namespace

/// Whether `axes` of the layer's input are its channels, but for unit axes.
static bool readsChannels(const Layer &layer, ArrayRef<int64_t> axes) {
  const LayerOperand &input = layer.operands.front();
  auto withoutUnits = [&](ArrayRef<int64_t> all) {
    return llvm::filter_to_vector(
        all, [&](int64_t axis) { return getShape(input.get())[axis] != 1; });
  };
  return withoutUnits(input.layout.back()) == withoutUnits(axes);
}

static bool isRelu(OpOperand &use) {
  std::optional<Clamp> clamp = matchClamp(use.getOwner());
  return clamp && clamp->input == &use && clamp->low == 0 &&
         clamp->high == INFINITY;
}

/// Fails if the channels reach an op through which a scale does not pass.
bool ChainFinder::findReaders(Value value, ArrayRef<int64_t> axes,
                              SmallVectorImpl<const Layer *> &readers) const {
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (!readsElements(use))
      return true;
    if (const Layer *reader = products.lookup(&use)) {
      readers.push_back(reader);
      return readsChannels(*reader, axes);
    }
    if (const Layer *pool = pools.lookup(&use))
      return readsChannels(*pool, axes) &&
             findReaders(pool->result, pool->resultLayout.back(), readers);
    if (isRelu(use))
      return findReaders(user->getResult(0), axes, readers);
    auto followed = getViewedOperand(user) == &use ? followChannels(user, axes)
                                                   : std::nullopt;
    return followed && findReaders(user->getResult(0), *followed, readers);
  });
}

std::vector<Chain> findChains(ArrayRef<Layer> layers) {
  ChainFinder finder;
  for (const Layer &layer : layers) {
    if (computes(layer, Computation::Pool))
      finder.pools[layer.operands.front().edge] = &layer;
    if (isRescalable(layer))
      finder.products[layer.operands.front().edge] = &layer;
  }
  std::vector<Chain> chains;
  for (const Layer &layer : layers)
    if (Chain chain{&layer, {}};
        isRescalable(layer) && readBias(layer) &&
        finder.findReaders(layer.result, getChannelAxes(layer),
                           chain.readers) &&
        !chain.readers.empty())
      chains.push_back(std::move(chain));
  return chains;
}

} // namespace mlir::qgraph
