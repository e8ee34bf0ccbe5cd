//===- LayerErrors.cpp - Measuring the error of each layer ----------------===//
//
// One function runs both models in step, so no tensor outlives its readers. For
// a reference layer f on inputs x, and the model's layer g of that name, whose
// inputs are rounded by r:
//
//   accumulated = (g's result in its own model) - f(x)
//   own         = g(r(x)) - f(x)
//   ownOfInputs = f(r(x)) - f(x)
//
//===----------------------------------------------------------------------===//

#include "Analysis/Builders.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Evaluate/Report/Comparison.h"
#include "Evaluate/Report/ReportData.h"
#include "Layers/Flow.h"
#include "mlir/IR/IRMapping.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Masks are infinite in both models, and are no signal.
static double sumSquares(ArrayRef<float> values, bool skipsInfinite) {
  double sum = 0;
  for (double x : values)
    if (!skipsInfinite || !std::isinf(x))
      sum += x * x;
  return sum;
}

static void addToRange(ReportedRange &range, ArrayRef<float> values) {
  const auto [scale, zeroPoint, format] = range.grid;
  float least = float(format.min) - zeroPoint,
        most = float(format.max) - zeroPoint;
  float low = 0, high = 0;
  for (float x : values) {
    float code = format.roundToSteps(x, scale);
    bool isClipped = code < least || code > most;
    range.clipped += isClipped;
    if (!std::isfinite(x))
      continue;
    low = std::min(low, x);
    high = std::max(high, x);
    double error = double(x) - double(std::clamp(code, least, most)) * scale;
    range.noise += error * error;
    range.clippingNoise += isClipped ? error * error : 0;
  }
  range.count += values.size();
  range.histogram.cover(low, high);
  range.histogram.add(values);
}

/// x - y, but 0 where both are the same infinity.
static Value createDifference(OpBuilder &builder, Value x, Value y) {
  RankedTensorType type = getTensorType(y);
  ImplicitLocOpBuilder outer(y.getLoc(), builder);
  auto body = [](ImplicitLocOpBuilder &b, ValueRange in) -> Value {
    Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
    Value same =
        arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, in[0], in[1]);
    Value difference = arith::SubFOp::create(b, in[0], in[1]);
    return arith::SelectOp::create(b, same, zero, difference);
  };
  AffineMap identity = outer.getMultiDimIdentityMap(type.getRank());
  return createMap(outer, tensor::getMixedSizes(outer, y.getLoc(), y),
                   type.getElementType(), {x, y}, {identity, identity}, body);
}

/// Applies to `x` the Q/DQ pairs that end in `rounded`.
static Value roundLike(OpBuilder &builder, Value rounded, Value x) {
  SmallVector<DequantizeOp> pairs;
  while (QuantizeOp op = getRounding(rounded)) {
    pairs.push_back(rounded.getDefiningOp<DequantizeOp>());
    rounded = op.getInput();
  }
  for (DequantizeOp dequantize : llvm::reverse(pairs)) {
    QuantizeOp quantize = getRounding(dequantize);
    IRMapping mapping;
    mapping.map(quantize.getInput(), x);
    if (auto scale = quantize.getScale().getDefiningOp<DynamicScaleOp>())
      builder.clone(*scale, mapping);
    builder.clone(*quantize, mapping);
    x = builder.clone(*dequantize, mapping)->getResult(0);
  }
  return x;
}

static SmallVector<Value> getActivations(const Layer &layer) {
  SmallVector<Value> values;
  for (const LayerOperand &operand : layer.operands)
    if (operand.role == OperandRole::Activation)
      values.push_back(operand.get());
  return values;
}

static bool haveSameTypes(ValueRange a, ValueRange b) {
  return llvm::equal(a.getTypes(), b.getTypes());
}

/// The results whose error can be measured.
static SmallVector<Value> getFloatResults(const Layer &layer) {
  return llvm::filter_to_vector<6>(layer.getResults(), isF32Tensor);
}

namespace {
/// The ops of one model, which move to the end of another block on demand.
class OpStream {
public:
  explicit OpStream(Block &source) {
    for (Operation &op : source.without_terminator()) {
      positions[&op] = ops.size();
      ops.push_back(&op);
    }
  }

  /// False for a layer inside a loop or a branch.
  bool holds(const Layer &layer) const {
    return positions.contains(layer.result.getDefiningOp());
  }

  void moveThrough(const Layer &layer, Block &target) {
    moveUpTo(findEnd(layer), target);
  }
  void moveRest(Block &target) { moveUpTo(ops.size(), target); }

  /// The f32 results of a copy of `layer` whose activations are `inputs`.
  SmallVector<Value> replay(OpBuilder &builder, const Layer &layer,
                            ArrayRef<Value> inputs) const {
    size_t end = findEnd(layer);
    SmallVector<size_t> order;
    for (Operation *op : layer.ops)
      if (auto found = positions.find(op);
          found != positions.end() && found->second < end)
        order.push_back(found->second);
    llvm::sort(order);
    IRMapping mapping;
    for (size_t position : order)
      builder.clone(*ops[position], mapping);
    // By edge, since two operands may be one value in one model only.
    for (const LayerOperand &operand : layer.operands) {
      if (operand.role != OperandRole::Activation)
        continue;
      Value input = inputs.consume_front();
      // The reader is missing if no result needs it.
      if (Operation *reader = mapping.lookupOrNull(operand.edge->getOwner()))
        reader->setOperand(operand.edge->getOperandNumber(), input);
    }
    return llvm::map_to_vector(getFloatResults(layer), [&](Value result) {
      return mapping.lookup(result);
    });
  }

private:
  /// The position after the op of the layer's last result.
  size_t findEnd(const Layer &layer) const {
    size_t end = 0;
    for (Value result : layer.getResults())
      end = std::max(end, positions.at(result.getDefiningOp()) + 1);
    return end;
  }
  void moveUpTo(size_t end, Block &target) {
    for (; next < end; ++next)
      ops[next]->moveBefore(&target, target.end());
  }

  std::vector<Operation *> ops;
  DenseMap<Operation *, size_t> positions;
  size_t next = 0;
};

class Interleaver {
public:
  Interleaver(Block &model, Block &reference, Block &target,
              WatchedProgram &program)
      : modelOps(model), referenceOps(reference), target(target),
        builder(model.getParent()->getContext()), program(program) {
    builder.setInsertionPointToEnd(&target);
  }

  /// Empty if the layers can be compared.
  StringRef whyNotCompared(const Layer &layer, const Layer *original) const {
    if (!original)
      return "the reference has no layer of this name";
    if (layer.kind != original->kind ||
        !haveSameTypes(layer.getResults(), original->getResults()) ||
        !haveSameTypes(getActivations(layer), getActivations(*original)))
      return "the reference's layer of this name has another kind or shape";
    if (!modelOps.holds(layer) || !referenceOps.holds(*original))
      return "it is inside a loop or a branch";
    return getFloatResults(layer).empty() ? "its result is not f32" : "";
  }

  void compare(const Layer &layer, const Layer &original, bool isHead,
               ReportedLayer &entry) {
    referenceOps.moveThrough(original, target);
    modelOps.moveThrough(layer, target);
    SmallVector<Value> expected = getFloatResults(original);
    entry.results.resize(expected.size());
    for (auto [result, errors] : llvm::zip_equal(expected, entry.results))
      watchSignal(result, errors);
    auto watchEach = [&](ArrayRef<Value> actual,
                         std::optional<Energies> ResultErrors::*figure) {
      for (auto [x, y, errors] :
           llvm::zip_equal(actual, expected, entry.results))
        watchNoise(x, y, (errors.*figure).emplace());
    };
    watchEach(getFloatResults(layer), &ResultErrors::accumulated);
    if (layer.getTraits().choosesExperts) {
      entry.note = "its own error cannot be told from that of its router";
      return;
    }
    SmallVector<Value> exact = getActivations(original), rounded;
    for (auto [own, x] : llvm::zip_equal(getActivations(layer), exact))
      rounded.push_back(roundLike(builder, own, x));
    SmallVector<Value> own = modelOps.replay(builder, layer, rounded);
    watchEach(own, &ResultErrors::own);
    if (!entry.isAdvisable)
      return;
    SmallVector<Value> ofInputs =
        rounded == exact ? expected
                         : referenceOps.replay(builder, original, rounded);
    watchEach(ofInputs, &ResultErrors::ownOfInputs);
    if (isHead && isF32Tensor(original.result))
      watchScores(original,
                  {{own.front(), &entry.ownScores.emplace()},
                   {ofInputs.front(), &entry.scoresOfInputs.emplace()}});
  }

  void finish() { modelOps.moveRest(target); }

private:
  void watchSignal(Value expected, ResultErrors &errors) {
    program.watch(builder, expected, [&errors](const WatchedTensor &seen) {
      double signal = sumSquares(seen.values, /*skipsInfinite=*/true);
      for (auto *sums : {&errors.accumulated, &errors.own, &errors.ownOfInputs})
        if (*sums)
          (*sums)->signal += signal;
    });
  }

  void watchNoise(Value actual, Value expected, Energies &sums) {
    if (actual == expected)
      return;
    program.watch(builder, createDifference(builder, actual, expected),
                  [&sums](const WatchedTensor &seen) {
                    sums.noise +=
                        sumSquares(seen.values, /*skipsInfinite=*/false);
                  });
  }

  /// Compares each tensor with the result of `original`, as logits.
  void watchScores(const Layer &original,
                   ArrayRef<std::pair<Value, ErrorSums *>> tensors) {
    auto view = [](const WatchedTensor &seen) {
      return HostTensor{QRT_F32, llvm::to_vector(seen.shape),
                        seen.values.data(), nullptr};
    };
    auto expected = std::make_shared<HostTensor>();
    program.watch(
        builder, original.result,
        [=](const WatchedTensor &seen) { *expected = copyTensor(view(seen)); },
        original.resultLayout);
    for (auto [tensor, sums] : tensors)
      program.watch(
          builder, tensor,
          [=, sums = sums](const WatchedTensor &seen) {
            *sums += ErrorSums::compare(view(seen), *expected,
                                        /*takesSoftmax=*/true);
          },
          original.resultLayout);
  }

  OpStream modelOps, referenceOps;
  Block &target;
  OpBuilder builder;
  WatchedProgram &program;
};
} // namespace

LogicalResult watchLayerErrors(func::FuncOp model, func::FuncOp reference,
                               WatchedProgram &program, ReportData &report) {
  std::vector<Layer> layers = findLayers(model),
                     originals = findLayers(reference);
  llvm::StringMap<const Layer *> originalsByName;
  for (const Layer &original : originals)
    originalsByName[original.name] = &original;
  SmallVector<QuantizeOp> roundings = survey(layers, report);

  Producers producers = mapProducers(originals);
  DenseSet<const Layer *> heads;
  for (auto [result, output] : llvm::zip_equal(
           reference.front().getTerminator()->getOperands(), report.outputs)) {
    if (const Layer *head = findHead(result, producers)) {
      heads.insert(head);
      output.head = head->name;
    }
  }

  Block &body = model.front(), interleaved;
  Interleaver interleaver(body, reference.front(), interleaved, program);
  bool anyCompared = false;
  for (auto [layer, entry] : llvm::zip_equal(layers, report.layers)) {
    const Layer *original = originalsByName.lookup(layer.name);
    entry.note = interleaver.whyNotCompared(layer, original);
    if (!entry.note.empty())
      continue;
    interleaver.compare(layer, *original, heads.contains(original), entry);
    anyCompared = true;
  }
  interleaver.finish();
  body.getOperations().splice(body.begin(), interleaved.getOperations());
  for (auto [theirs, ours] :
       llvm::zip_equal(reference.getArguments(), model.getArguments()))
    theirs.replaceAllUsesWith(ours);
  // What no compared layer needed goes, since it refers to the ops that moved.
  reference.eraseBody();
  // The reference must still see the old contents of a cache.
  for (unsigned index : llvm::seq(model.getNumResults()))
    model.removeResultAttr(index,
                           StringAttr::get(model.getContext(), kAliasesAttr));

  for (auto [op, range] : llvm::zip_equal(roundings, report.ranges)) {
    OpBuilder builder(op);
    program.watch(builder, op.getInput(),
                  [&range = range](const WatchedTensor &seen) {
                    addToRange(range, seen.values);
                  });
  }
  return success(anyCompared);
}

} // namespace mlir::qgraph
