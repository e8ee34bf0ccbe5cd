//===- Regions.cpp - Which layers between the products run on integers ----===//

#include "Annotate/Regions.h"
#include "Analysis/Views.h"
#include "Layers/Kinds.h"
#include "Layers/Matching.h"

namespace mlir::qgraph {

const LayerOperand *
findAccumulatorSide(const Layer &add,
                    function_ref<bool(Value)> isQuantizedProduct) {
  for (const LayerOperand &operand : add.operands) {
    for (Value value = operand.get(); getOnlyUse(value);) {
      if (isQuantizedProduct(value))
        return &operand;
      OpOperand *source = getViewedOperand(value.getDefiningOp());
      if (!source)
        break;
      value = source->get();
    }
  }
  return nullptr;
}

namespace {
/// Who reads a result, seen through the clamps and views after it.
struct Readers {
  /// A quantized product.
  bool product = false;
  bool floatOp = false, returned = false;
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
  RegionAnalysis(MutableArrayRef<Decision> decisions, SpecAttr resultSpec);

  /// Leaves float the layers that would start a region on their own.
  void checkSources();
  /// Leaves float the layers whose readers have no use for integers.
  void checkReaders();

private:
  bool isInteger(Value value, bool orArgument) const;
  bool readsIntegers(const Layer &layer, bool orArguments) const;
  void addReader(Readers &readers, OpOperand &use) const;
  Readers findReaders(Value value) const;

  MutableArrayRef<Decision> decisions;
  SpecAttr resultSpec;
  DenseMap<Value, const Decision *> producers;
  DenseMap<OpOperand *, const Decision *> consumers;
  DenseMap<const Decision *, Readers> readersOf;
};
} // namespace

/// Adds, pools and the like: worth a rounding of their own.
static bool isBridge(const Layer &layer) {
  return llvm::is_contained(kPoolKinds, layer.kind) || layer.kind == "add" ||
         layer.kind == "concat" ||
         StringRef(layer.kind).starts_with("upsample_");
}

static bool isArithmetic(const Layer &layer) {
  return layer.kind == "mul" || layer.kind == "sub";
}

/// Layers that fuse with float code for free.
static bool isFollower(const Layer &layer) {
  return isView(layer) || isFunction(layer) || isArithmetic(layer);
}

static bool isOptional(const Layer &layer) {
  return isBridge(layer) || isFollower(layer) || layer.kind == "softmax";
}

static void keepFloat(Decision &decision, StringRef reason) {
  decision.config.reset();
  decision.reason = reason;
}

RegionAnalysis::RegionAnalysis(MutableArrayRef<Decision> decisions,
                               SpecAttr resultSpec)
    : decisions(decisions), resultSpec(resultSpec) {
  for (const Decision &decision : decisions) {
    producers[decision.layer->result] = &decision;
    for (const LayerOperand &operand : decision.layer->operands)
      consumers[operand.edge] = &decision;
  }
}

/// Whether `value` comes from a quantized layer.
bool RegionAnalysis::isInteger(Value value, bool orArgument) const {
  for (;;) {
    const Decision *producer = producers.lookup(value);
    if (auto annotation = value.getDefiningOp<AnnotateOp>())
      value = annotation.getInput();
    else if (producer && producer->layer->kind == "clamp")
      value = producer->layer->operands.front().get();
    else
      return producer ? producer->config.has_value()
                      : orArgument && isa<BlockArgument>(value);
  }
}

bool RegionAnalysis::readsIntegers(const Layer &layer, bool orArguments) const {
  return llvm::all_of(layer.operands, [&](const LayerOperand &operand) {
    return isInteger(operand.get(), orArguments);
  });
}

void RegionAnalysis::checkSources() {
  for (Decision &decision : decisions)
    if (decision.config && !decision.forced && isFollower(*decision.layer) &&
        !readsIntegers(*decision.layer, /*orArguments=*/true))
      keepFloat(decision, "it reads the result of float code");
}

void RegionAnalysis::addReader(Readers &readers, OpOperand &use) const {
  const Decision *consumer = consumers.lookup(&use);
  if (!consumer) {
    Operation *user = use.getOwner();
    bool returns = isa<func::ReturnOp>(user);
    bool quantizes = resultSpec && returns;
    (quantizes ? readers.product
     : returns ? readers.returned
               : readers.floatOp) = true;
    readers.specs.insert(quantizes ? resultSpec : nullptr);
    return;
  }
  const Layer &layer = *consumer->layer;
  const std::optional<LayerConfig> &config = consumer->config;
  bool passesOn = layer.kind == "clamp" || isView(layer);
  if (passesOn)
    readers.merge(readersOf.lookup(consumer));
  if (!config || layer.kind == "softmax") {
    readers.floatOp |= !passesOn;
    readers.specs.insert(nullptr);
    return;
  }

  readers.joined |=
      layer.kind == "concat" ||
      (layer.kind == "pad" && getPaddingValue(layer.anchor) != 0.0) ||
      (layer.kind == "add" && config->shareInputs) ||
      (isBridge(layer) && readersOf.lookup(consumer).joined);
  SpecAttr spec = layer.kind == "matmul" && &use == layer.operands[1].edge
                      ? config->weight
                      : config->activation;
  if (layer.kind == "add" && !config->shareInputs) {
    const LayerOperand *unrounded = findAccumulatorSide(layer, [&](Value x) {
      const Decision *producer = producers.lookup(x);
      return producer && producer->config && isProduct(*producer->layer);
    });
    spec = unrounded && unrounded->edge == &use ? nullptr : spec;
  }
  bool isStatic = spec && !spec.getDynamic() &&
                  spec.getGranularity() == Granularity::Tensor;
  if (!isOptional(layer))
    (isStatic ? readers.product : readers.floatOp) = true;
  readers.specs.insert(isStatic ? spec : nullptr);
}

Readers RegionAnalysis::findReaders(Value value) const {
  Readers readers;
  SmallVector<Value> pending = {value};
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

void RegionAnalysis::checkReaders() {
  bool hasProducts = llvm::any_of(decisions, [](const Decision &decision) {
    return isProduct(*decision.layer);
  });
  for (Decision &decision : llvm::reverse(decisions)) {
    const Layer &layer = *decision.layer;
    Readers readers = findReaders(layer.result);
    readersOf[&decision] = readers;
    if (!decision.config || !isOptional(layer))
      continue;
    LayerConfig &config = *decision.config;
    SpecAttr wanted = readers.getCommonSpec();
    if (wanted && (readers.joined || !fitsSpec(config.result, wanted)))
      config.result = nullptr;
    // With no product to serve, the other layers are all there is to quantize.
    if (decision.forced ||
        (!hasProducts && readers.returned && !readers.floatOp))
      continue;

    if (isBridge(layer) || isArithmetic(layer)) {
      // A concat of results often joins unlike ranges.
      bool mayReturn = isBridge(layer) && layer.kind != "concat";
      if (!readers.product &&
          (readers.floatOp || (readers.returned && !mayReturn)))
        keepFloat(decision,
                  "its result is read as float, and by no quantized product");
      else if (!readers.product && layer.kind == "add" &&
               !readsIntegers(layer, /*orArguments=*/false))
        keepFloat(decision,
                  "no quantized product reads it, and a term may be a mask");
    } else if (!wanted) {
      keepFloat(decision, "not all of its readers round its result alike");
    } else if (isView(layer)) {
      config.activation = wanted;
    }
  }
}

void limitToIntegerRegions(MutableArrayRef<Decision> decisions,
                           SpecAttr resultSpec) {
  RegionAnalysis analysis(decisions, resultSpec);
  analysis.checkSources();
  analysis.checkReaders();
  analysis.checkSources();
}

} // namespace mlir::qgraph
