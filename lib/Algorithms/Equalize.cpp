//===- Equalize.cpp - Cross-layer equalization ----------------------------===//
//
// For s > 0, relu(y / s) = relu(y) / s. So a layer may divide an output channel
// by s, if each layer that reads the channel multiplies its weights by s. With
// s = sqrt(r1 / r2), the channel's weights have one range on both sides.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/WeightMatrix.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Elementwise.h"
#include "Layers/Layout.h"
#include "Layers/Matching.h"
#include "Layers/Validity.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Transforms.h"

#include <deque>

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTEQUALIZE
#include "qgraph/Passes.h.inc"

namespace {
/// A layer with weights. Only its magnitudes are kept, with the taps merged.
struct Node {
  const Layer *layer;
  WeightMatrix magnitudes;
  /// What each output channel is divided by, and each input channel multiplied
  /// by.
  std::vector<double> divisors, factors;
  /// Empty unless the result reaches nothing but these.
  SmallVector<Node *> readers;
};

class Equalizer {
public:
  explicit Equalizer(ArrayRef<Layer> layers);
  void run();

private:
  bool findReaders(Value value, ArrayRef<int64_t> axes,
                   SmallVectorImpl<Node *> &readers) const;

  std::deque<Node> nodes;
  DenseMap<OpOperand *, Node *> products;
  DenseMap<OpOperand *, const Layer *> pools;
};
} // namespace

static WeightMatrix mergeTaps(WeightMatrix matrix) {
  std::vector<float> largest(matrix.rows * matrix.groupChannels);
  matrix.forEach([&](float value, int64_t row, int64_t channel) {
    float &known =
        largest[row * matrix.groupChannels + channel % matrix.groupChannels];
    known = std::max(known, std::abs(value));
  });
  matrix.columns = matrix.groupChannels;
  matrix.values = std::move(largest);
  return matrix;
}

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

Equalizer::Equalizer(ArrayRef<Layer> layers) {
  for (const Layer &layer : layers) {
    if (layer.kind == "max_pool2d" || layer.kind == "avg_pool2d")
      pools[layer.operands.front().edge] = &layer;
    if (std::optional<WeightMatrix> matrix = WeightMatrix::read(layer)) {
      std::vector<double> divisors(matrix->rows, 1),
          factors(matrix->countInputChannels(), 1);
      nodes.push_back(
          {&layer, mergeTaps(std::move(*matrix)), divisors, factors, {}});
      products[layer.operands.front().edge] = &nodes.back();
    }
  }
  for (Node &node : nodes) {
    const LayerOperand *bias = node.layer->find(OperandRole::Bias);
    if ((bias && !readConstant(bias->get())) ||
        !findReaders(node.layer->result, getChannelAxes(*node.layer),
                     node.readers))
      node.readers.clear();
  }
}

/// Fails if the channels reach an op through which a scale does not pass.
bool Equalizer::findReaders(Value value, ArrayRef<int64_t> axes,
                            SmallVectorImpl<Node *> &readers) const {
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (!readsElements(use))
      return true;
    if (Node *reader = products.lookup(&use)) {
      readers.push_back(reader);
      return readsChannels(*reader->layer, axes);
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

/// Balances the node against its readers, and returns the largest step's log.
static double balance(Node &node) {
  std::vector<double> written(node.divisors.size()), read(written.size());
  auto measure = [](Node &each, std::vector<double> &ranges, bool byOutput) {
    each.magnitudes.forEach([&](float value, int64_t row, int64_t channel) {
      double &range = ranges[byOutput ? row : channel];
      range =
          std::max(range, value * each.factors[channel] / each.divisors[row]);
    });
  };
  measure(node, written, /*byOutput=*/true);
  for (Node *reader : node.readers)
    measure(*reader, read, /*byOutput=*/false);

  // A nearly dead channel would otherwise have its bias blown up.
  constexpr double kLargestScale = 16;
  double change = 0;
  for (auto [channel, divisor] : llvm::enumerate(node.divisors)) {
    if (written[channel] == 0 || read[channel] == 0)
      continue;
    double next =
        std::clamp(divisor * std::sqrt(written[channel] / read[channel]),
                   1 / kLargestScale, kLargestScale);
    change = std::max(change, std::abs(std::log(next / divisor)));
    divisor = next;
  }
  for (Node *reader : node.readers)
    reader->factors = node.divisors;
  return change;
}

static void divideBias(const Layer &layer, ArrayRef<double> divisors) {
  const LayerOperand *bias = layer.find(OperandRole::Bias);
  if (!bias)
    return;
  ArrayRef<int64_t> axes = bias->layout.front();
  std::vector<float> values = requireConstant(bias->get()).gather<float>(axes);
  for (auto [value, divisor] : llvm::zip_equal(values, divisors))
    value = float(value / divisor);
  OpBuilder builder(bias->edge->getOwner());
  Value constant = createConstant(builder, layer.anchor->getLoc(),
                                  pick(getShape(bias->get()), axes), values,
                                  layer.name + ".bias");
  bias->edge->set(createBroadcastLike(builder, constant, axes, bias->get()));
}

void Equalizer::run() {
  constexpr int kMostSweeps = 50;
  constexpr double kSettled = 1e-3;
  double change = INFINITY;
  for (int sweep = 0; sweep < kMostSweeps && change > kSettled; ++sweep) {
    change = 0;
    for (Node &node : nodes)
      if (!node.readers.empty())
        change = std::max(change, balance(node));
  }
  for (Node &node : nodes) {
    auto isOne = [](double scale) { return scale == 1; };
    if (llvm::all_of(node.divisors, isOne) && llvm::all_of(node.factors, isOne))
      continue;
    WeightMatrix matrix = WeightMatrix::read(*node.layer).value();
    matrix.forEach([&](float &value, int64_t row, int64_t channel) {
      value = float(value * node.factors[channel] / node.divisors[row]);
    });
    matrix.write(*node.layer);
    divideBias(*node.layer, node.divisors);
  }
}

namespace {
struct EqualizePass : impl::QuantEqualizeBase<EqualizePass> {
  void runOnOperation() override {
    FailureOr<std::vector<Layer>> layers = findValidLayers(getOperation());
    if (failed(layers) ||
        failed(verifyHasValues(getOperation(), "equalization")))
      return signalPassFailure();
    Equalizer(*layers).run();
    simplify(getOperation());
  }
};
} // namespace

} // namespace mlir::qgraph
