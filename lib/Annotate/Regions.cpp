//===- Regions.cpp - Which layers between the products run on integers ----===//

#include "Annotate/Decisions.h"

namespace mlir::qgraph {

static void keepFloat(Decision &decision, StringRef reason) {
  decision.config.reset();
  decision.reason = reason;
}

/// Whether a quantized layer puts other values under the scale of an input.
static bool joinsOtherValues(const Layer &layer, const LayerConfig &config) {
  const KindTraits &traits = layer.getTraits();
  return traits.joinsInputs ||
         (traits.pads && getPaddingValue(layer.anchor) != 0.0) ||
         (computes(layer, Computation::Sum) && config.shareInputs);
}

namespace {
/// Who reads a result, seen through the clamps and views after it.
struct Readers {
  /// A quantized product, or anything else that is sure to want integers.
  bool product = false;
  bool floatOp = false;
  /// The function returns it as floats.
  bool returned = false;
  /// A layer that puts other values under the same scale, such as a concat.
  bool joined = false;
  /// What the readers ask for. Null stands for anything but an immediate,
  /// static rounding.
  llvm::SmallSetVector<SpecAttr, 2> specs;

  void merge(const Readers &other) {
    product |= other.product;
    floatOp |= other.floatOp;
    returned |= other.returned;
    joined |= other.joined;
    specs.insert_range(other.specs);
  }

  /// The one spec that all readers want, or null.
  SpecAttr getCommonSpec() const {
    return specs.size() == 1 ? specs.front() : nullptr;
  }
};

class RegionAnalysis {
public:
  RegionAnalysis(MutableArrayRef<Decision> decisions, SpecAttr resultSpec)
      : decisions(decisions), resultSpec(resultSpec) {
    for (const Decision &decision : decisions) {
      for (Value result : decision.layer->getResults())
        producers[result] = &decision;
      for (const LayerOperand &operand : decision.layer->operands)
        consumers[operand.edge] = &decision;
    }
  }

  /// Leaves float the layers that would start a region on their own.
  void checkSources() {
    for (Decision &decision : decisions)
      if (decision.config && !decision.forced &&
          decision.layer->getTraits().needsIntegerInputs &&
          !readsIntegers(*decision.layer, /*orArguments=*/true))
        keepFloat(decision, "it reads the result of float code");
  }

  /// Leaves float the layers whose readers have no use for integers.
  void checkReaders() {
    bool hasProducts = llvm::any_of(decisions, [](const Decision &decision) {
      return isProduct(*decision.layer);
    });
    for (Decision &decision : llvm::reverse(decisions)) {
      const Layer &layer = *decision.layer;
      Readers readers = findReaders(layer);
      readersOf[&decision] = readers;
      if (!decision.config || layer.getTraits().worth == Worth::Always)
        continue;
      LayerConfig &config = *decision.config;
      // The readers' own annotation serves where the layer's would not.
      SpecAttr wanted = readers.getCommonSpec();
      if (wanted && (readers.joined || !fitsSpec(config.result, wanted)))
        config.result = nullptr;
      // With no product to serve, the other layers are all there is to
      // quantize.
      if (decision.forced ||
          (!hasProducts && readers.returned && !readers.floatOp))
        continue;
      if (StringRef reason = whyNotWorthIt(layer, readers); !reason.empty())
        keepFloat(decision, reason);
      else if (isView(layer))
        config.activation = wanted;
    }
  }

private:
  /// Whether `value` comes from a quantized layer.
  bool isInteger(Value value, bool orArgument) const {
    for (;;) {
      const Decision *producer = producers.lookup(value);
      if (auto annotation = value.getDefiningOp<AnnotateOp>())
        value = annotation.getInput();
      else if (producer && computes(*producer->layer, Computation::Clamp))
        value = producer->layer->operands.front().get();
      else
        return producer ? producer->config.has_value()
                        : orArgument && isa<BlockArgument>(value);
    }
  }

  bool readsIntegers(const Layer &layer, bool orArguments) const {
    return llvm::all_of(layer.operands, [&](const LayerOperand &operand) {
      return isInteger(operand.get(), orArguments);
    });
  }

  /// The static, per-tensor spec to which a quantized layer rounds the operand
  /// `use`, or null.
  SpecAttr getWantedSpec(const Decision &reader, OpOperand &use) const {
    const Layer &layer = *reader.layer;
    if (computes(layer, Computation::Sum) && !reader.config->shareInputs) {
      const LayerOperand *unrounded = findAccumulatorSide(layer, [&](Value x) {
        const Decision *producer = producers.lookup(x);
        return producer && producer->config && isProduct(*producer->layer);
      });
      if (unrounded && unrounded->edge == &use)
        return nullptr;
    }
    bool isSecondFactor = isMatmul(layer) && &use == layer.operands[1].edge;
    SpecAttr spec =
        isSecondFactor ? reader.config->weight : reader.config->activation;
    bool isStatic = spec && !spec.getDynamic() &&
                    spec.getGranularity() == Granularity::Tensor;
    return isStatic ? spec : nullptr;
  }

  void addReader(Readers &readers, OpOperand &use) const {
    const Decision *consumer = consumers.lookup(&use);
    if (!consumer) {
      bool returns = isa<func::ReturnOp>(use.getOwner());
      readers.floatOp |= !returns;
      readers.returned |= returns && !resultSpec;
      readers.product |= returns && resultSpec;
      readers.specs.insert(returns ? resultSpec : nullptr);
      return;
    }
    const Layer &layer = *consumer->layer;
    const KindTraits &traits = layer.getTraits();
    Readers next = readersOf.lookup(consumer);
    bool passesOn = computes(layer, Computation::Clamp) || isView(layer);
    if (passesOn)
      readers.merge(next);
    if (!consumer->config || traits.readsFloats) {
      readers.floatOp |= !passesOn;
      readers.specs.insert(nullptr);
      return;
    }

    readers.joined |= joinsOtherValues(layer, *consumer->config) ||
                      (traits.worth == Worth::UnlessReadAsFloat && next.joined);
    SpecAttr spec = getWantedSpec(*consumer, use);
    if (traits.worth == Worth::Always) {
      readers.product |= bool(spec);
      readers.floatOp |= !spec;
    }
    readers.specs.insert(spec);
  }

  Readers findReaders(const Layer &layer) const {
    Readers readers;
    SmallVector<Value, 1> pending = layer.getResults();
    while (!pending.empty()) {
      for (OpOperand &use : pending.pop_back_val().getUses()) {
        if (auto annotation = dyn_cast<AnnotateOp>(use.getOwner()))
          pending.push_back(annotation);
        else if (readsElements(use))
          addReader(readers, use);
      }
    }
    return readers;
  }

  /// Empty if the readers of `layer` make it worth quantizing.
  StringRef whyNotWorthIt(const Layer &layer, const Readers &readers) const {
    Worth worth = layer.getTraits().worth;
    if (worth == Worth::IfReadersRoundAlike)
      return readers.getCommonSpec()
                 ? ""
                 : "not all of its readers round its result alike";
    if (readers.product)
      return "";
    if (readers.floatOp ||
        (readers.returned && worth == Worth::UnlessReadOrReturnedAsFloat))
      return "its result is read as float, and by no quantized product";
    if (computes(layer, Computation::Sum) &&
        !readsIntegers(layer, /*orArguments=*/false))
      return "no quantized product reads it, and a term may be a mask";
    return "";
  }

  MutableArrayRef<Decision> decisions;
  SpecAttr resultSpec;
  DenseMap<Value, const Decision *> producers;
  DenseMap<OpOperand *, const Decision *> consumers;
  DenseMap<const Decision *, Readers> readersOf;
};
} // namespace

void limitToIntegerRegions(MutableArrayRef<Decision> decisions,
                           SpecAttr resultSpec) {
  RegionAnalysis analysis(decisions, resultSpec);
  analysis.checkSources();
  analysis.checkReaders();
  analysis.checkSources();
}

} // namespace mlir::qgraph
