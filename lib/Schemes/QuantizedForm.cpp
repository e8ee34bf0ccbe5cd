//===- QuantizedForm.cpp - Telling which scheme made a layer --------------===//

#include "Schemes/QuantizedForm.h"
#include "Analysis/Constants.h"
#include "Analysis/Packed.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

QuantizedForm QuantizedForm::read(const Layer &layer) {
  QuantizedForm form;
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  for (const LayerOperand &operand : layer.operands) {
    auto dequantize = getViewRoot(operand.get()).getDefiningOp<DequantizeOp>();
    if (!dequantize)
      continue;
    unsigned bits = dequantize.getInput().getType().getElementTypeBitWidth();
    if (operand.role == OperandRole::Weight) {
      form.weightBits = bits;
    } else if (operand.role == OperandRole::Activation && form.inputBits == 0) {
      form.inputBits = bits;
      form.isDynamic = weight && !isConstant(dequantize.getScale());
    }
  }
  if (!weight)
    return form;
  for (ReconstructOp part : getPackedParts(*weight)) {
    form.isPacked = true;
    for (int32_t bits : part.getGroupBits())
      form.weightBits = std::max(form.weightBits, unsigned(bits));
  }
  return form;
}

std::optional<QuantizedForm> QuantizedForm::get(StringRef quantType,
                                                const Layer &layer) {
  MLIRContext *context = layer.anchor->getContext();
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(quantType, layer.kind);
  if (!scheme)
    return std::nullopt;
  LayerConfig config = scheme->getConfig(context, SchemeOptions());
  QuantizedForm form;
  if (config.activation)
    form.inputBits = config.activation.getStorage().getWidth();
  if (!config.weight || !layer.find(OperandRole::Weight))
    return form;
  form.isDynamic = config.activation && config.activation.getDynamic();
  form.isPacked = config.weight.getGranularity() == Granularity::Group;
  form.weightBits = form.isPacked
                        ? llvm::bit_width(uint64_t(config.weight.getMax()))
                        : config.weight.getStorage().getWidth();
  return form;
}

bool QuantizedForm::operator==(const QuantizedForm &other) const {
  return inputBits == other.inputBits && weightBits == other.weightBits &&
         isDynamic == other.isDynamic && isPacked == other.isPacked;
}

std::string QuantizedForm::describe() const {
  std::string text = weightBits ? "W" + std::to_string(weightBits) : "";
  if (inputBits != 0)
    text += "A" + std::to_string(inputBits);
  return isDynamic ? text + "_DYNAMIC" : text;
}

/// The first quant type that gives `layer` this form, or nothing.
static StringRef findFirstScheme(const Layer &layer, QuantizedForm form) {
  const auto &schemes = getRegistry<SchemeRegistry>(layer.anchor->getContext());
  for (StringRef quantType : schemes.getQuantTypes())
    if (QuantizedForm::get(quantType, layer) == form)
      return quantType;
  return "";
}

void recordScheme(const Layer &layer, StringRef quantType) {
  Operation *anchor = layer.anchor;
  anchor->removeDiscardableAttr(kSchemeAttr);
  std::optional<QuantizedForm> form = QuantizedForm::get(quantType, layer);
  if (form && findFirstScheme(layer, *form) != quantType)
    anchor->setDiscardableAttr(
        kSchemeAttr, StringAttr::get(anchor->getContext(), quantType));
}

StringRef findScheme(const Layer &layer) {
  QuantizedForm form = QuantizedForm::read(layer);
  auto recorded = layer.anchor->getAttrOfType<StringAttr>(kSchemeAttr);
  // A tool that lacks another compiler's scheme can only take the record's
  // word.
  if (recorded && QuantizedForm::get(recorded, layer).value_or(form) == form)
    return recorded.getValue();
  return findFirstScheme(layer, form);
}

/// Whether the weight's codes all lie in the range that `scheme` gives them.
static bool holdsCodes(const Scheme &scheme, const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  auto dequantize =
      weight ? getViewRoot(weight->get()).getDefiningOp<DequantizeOp>()
             : nullptr;
  std::optional<StridedConstant> codes =
      dequantize ? readConstant(dequantize.getInput()) : std::nullopt;
  SpecAttr spec =
      scheme.getConfig(layer.anchor->getContext(), SchemeOptions()).weight;
  return codes && spec &&
         llvm::all_of(codes->gatherAll<float>(), [&](float code) {
           return code >= float(spec.getMin()) && code <= float(spec.getMax());
         });
}

void migrateSchemeRecords(ModuleOp module) {
  const auto &schemes = getRegistry<SchemeRegistry>(module.getContext());
  for (const Layer &layer : findLayers(module)) {
    if (layer.anchor->hasAttr(kSchemeAttr))
      continue;
    QuantizedForm form = QuantizedForm::read(layer);
    StringRef narrowest = findFirstScheme(layer, form);
    for (StringRef other : schemes.getQuantTypes())
      if (QuantizedForm::get(other, layer) == form &&
          schemes.getTraits(other).weightBits <
              schemes.getTraits(narrowest).weightBits &&
          holdsCodes(*schemes.lookup(other, layer.kind), layer))
        narrowest = other;
    recordScheme(layer, narrowest);
  }
}

} // namespace mlir::qgraph
