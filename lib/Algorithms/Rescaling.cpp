//===- Rescaling.cpp - Moving scales between tensors and weights ----------===//
//
// qgraph.rescaled has an array for each call of `rescale`, which holds a
// {source = "name", readers = ["name"], scales = dense<...>} for each
// rescaling.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/WeightMatrix.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Prepare/Prepare.h"
#include "Simplify/Simplify.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

static void divideInput(const Rescaling &rescaling) {
  const Layer &first = *rescaling.readers.front();
  const LayerOperand &input = first.operands.front();
  OpBuilder builder(input.edge->getOwner());
  for (const Layer *layer : rescaling.readers)
    if (Operation *user = layer->operands.front().edge->getOwner();
        user->isBeforeInBlock(&*builder.getInsertionPoint()))
      builder.setInsertionPoint(user);
  std::vector<float> reciprocals = rescaling.scales;
  for (float &scale : reciprocals)
    scale = 1 / scale;
  Value x = input.get();
  // A named location would name the op like its layer.
  Location loc = builder.getUnknownLoc();
  ArrayRef<int64_t> axes = input.layout.back();
  Value factors = createConstant(builder, loc, pick(getShape(x), axes),
                                 reciprocals, first.name + ".input_scale");
  Value divided =
      linalg::MulOp::create(
          builder, loc,
          ValueRange{x, createBroadcastLike(builder, factors, axes, x)},
          createEmptyLike(builder, x, builder.getF32Type()))
          .getResult(0);
  for (const Layer *layer : rescaling.readers)
    layer->operands.front().edge->set(divided);
}

/// Multiplies the weights of each input channel by its factor, and divides each
/// output channel by its divisor. Either list may be empty.
static void scaleLayer(const Layer &layer, ArrayRef<float> factors,
                       ArrayRef<float> divisors) {
  WeightMatrix matrix = WeightMatrix::read(layer).value();
  matrix.forEach([&](float &value, int64_t row, int64_t channel) {
    value = value * (factors.empty() ? 1 : factors[channel]) /
            (divisors.empty() ? 1 : divisors[row]);
  });
  matrix.write(layer);
  if (divisors.empty() || !layer.find(OperandRole::Bias))
    return;
  std::vector<float> bias = readBias(layer).value();
  for (auto [value, divisor] : llvm::zip_equal(bias, divisors))
    value /= divisor;
  writeBias(layer, bias);
}

static Attribute describeRescaling(Builder &builder,
                                   const Rescaling &rescaling) {
  NamedAttrList fields;
  if (rescaling.source)
    fields.set("source", builder.getStringAttr(rescaling.source->name));
  fields.set("readers", builder.getStrArrayAttr(llvm::map_to_vector(
                            rescaling.readers, [](const Layer *layer) {
                              return StringRef(layer->name);
                            })));
  fields.set("scales",
             DenseElementsAttr::get(
                 RankedTensorType::get(int64_t(rescaling.scales.size()),
                                       builder.getF32Type()),
                 ArrayRef(rescaling.scales)));
  return fields.getDictionary(builder.getContext());
}

static ArrayRef<Attribute> getRecords(ModuleOp module) {
  auto records = module->getAttrOfType<ArrayAttr>(kRescaledAttr);
  return records ? records.getValue() : ArrayRef<Attribute>();
}

void rescale(ModuleOp module, ArrayRef<Rescaling> rescalings) {
  if (rescalings.empty())
    return;
  Builder builder(module);
  llvm::MapVector<const Layer *, std::pair<ArrayRef<float>, ArrayRef<float>>>
      changes;
  SmallVector<Attribute> record, records(getRecords(module));
  for (const Rescaling &rescaling : rescalings) {
    record.push_back(describeRescaling(builder, rescaling));
    for (const Layer *reader : rescaling.readers)
      changes[reader].first = rescaling.scales;
    if (rescaling.source)
      changes[rescaling.source].second = rescaling.scales;
    else
      divideInput(rescaling);
  }
  for (auto [layer, change] : changes)
    scaleLayer(*layer, change.first, change.second);
  records.push_back(builder.getArrayAttr(record));
  module->setAttr(kRescaledAttr, builder.getArrayAttr(records));
  // Where a new division follows a product, it folds into that one's weights.
  simplify(module);
  foldAffineChains(module);
  simplify(module);
}

/// Fails unless the attribute is well formed, and fits these layers.
static std::optional<Rescaling>
readRescaling(Attribute attribute,
              const llvm::StringMap<const Layer *> &layers) {
  auto fields = dyn_cast<DictionaryAttr>(attribute);
  auto names = fields ? fields.getAs<ArrayAttr>("readers") : nullptr;
  auto scales = fields ? fields.getAs<DenseElementsAttr>("scales") : nullptr;
  if (!names || names.empty() || !scales || !scales.getElementType().isF32())
    return std::nullopt;
  auto find = [&](Attribute name, bool isSource) -> const Layer * {
    auto text = dyn_cast<StringAttr>(name);
    const Layer *layer = text ? layers.lookup(text) : nullptr;
    auto matrix = layer && isRescalable(*layer) ? WeightMatrix::read(*layer)
                                                : std::nullopt;
    bool fits =
        matrix && (isSource ? readBias(*layer) && matrix->rows == scales.size()
                            : matrix->countInputChannels() == scales.size());
    return fits ? layer : nullptr;
  };
  Rescaling rescaling;
  llvm::append_range(rescaling.scales, scales.getValues<float>());
  for (Attribute name : names)
    rescaling.readers.push_back(find(name, /*isSource=*/false));
  if (llvm::is_contained(rescaling.readers, nullptr))
    return std::nullopt;
  if (Attribute source = fields.get("source")) {
    rescaling.source = find(source, /*isSource=*/true);
    return rescaling.source ? std::optional(rescaling) : std::nullopt;
  }
  auto inputs =
      llvm::map_range(llvm::make_pointee_range(rescaling.readers), getInputKey);
  return llvm::all_equal(inputs) ? std::optional(rescaling) : std::nullopt;
}

void replayRescalings(ModuleOp rescaled, ModuleOp floats) {
  ArrayRef<Attribute> records = getRecords(rescaled), done = getRecords(floats);
  if (records.take_front(done.size()) != done)
    return;
  for (Attribute record : records.drop_front(done.size())) {
    std::vector<Layer> layers = findLayers(floats);
    llvm::StringMap<const Layer *> byName;
    for (const Layer &layer : layers)
      byName[layer.name] = &layer;
    std::vector<Rescaling> rescalings;
    if (auto list = dyn_cast<ArrayAttr>(record))
      for (Attribute item : list)
        if (std::optional<Rescaling> rescaling = readRescaling(item, byName))
          rescalings.push_back(std::move(*rescaling));
    rescale(floats, rescalings);
  }
}

} // namespace mlir::qgraph
