//===- Survey.cpp - A model's schemes, ranges and groups ------------------===//
//
// Q/DQ form does not record which ranges are shared, so that is read off the
// ops.
//
//===----------------------------------------------------------------------===//

#include "Annotate/Constraints.h"
#include "Evaluate/Report/ReportData.h"
#include "Schemes/Encodings.h"
#include "Schemes/QuantizedForm.h"
#include "qgraph/Kind.h"
#include "qgraph/Scheme.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

QuantizeOp getRounding(Value value) {
  auto dequantize = value.getDefiningOp<DequantizeOp>();
  return dequantize ? dequantize.getInput().getDefiningOp<QuantizeOp>()
                    : nullptr;
}

/// Names the layer's scheme, and those that the report may suggest for it.
static void describeScheme(const Layer &layer,
                           const TargetConstraints &constraints,
                           ReportedLayer &entry) {
  const auto &schemes = getRegistry<SchemeRegistry>(layer.anchor->getContext());
  QuantizedForm form = QuantizedForm::read(layer);
  bool hasWeight = layer.find(OperandRole::Weight);
  entry.isQuantized = (hasWeight ? form.weightBits : form.inputBits) != 0;
  StringRef scheme =
      entry.isQuantized ? findScheme(layer) : StringRef(kFloatScheme);
  entry.scheme = scheme.empty() ? form.describe() : scheme.str();
  // A matmul of 16 bits is no faster than f32.
  if (!entry.isQuantized || !hasWeight)
    return;

  // An imported layer may have widths that no scheme has.
  double weightBits =
      scheme.empty() ? form.weightBits : schemes.getTraits(scheme).weightBits;
  SmallVector<StringRef> candidates =
      scheme.empty() ? llvm::to_vector_of<StringRef>(schemes.getQuantTypes())
                     : schemes.getWiderForms(scheme);
  for (StringRef name : candidates) {
    std::optional<QuantizedForm> wider = QuantizedForm::get(name, layer);
    if (!wider || wider->weightBits == 0 ||
        wider->isDynamic != form.isDynamic ||
        !allowsScheme(schemes, constraints, name))
      continue;
    if (entry.widerWeights.empty() && weightBits < 8 &&
        schemes.getTraits(name).weightBits >= 8 &&
        wider->inputBits == form.inputBits)
      entry.widerWeights = name;
    if (entry.widerInputs.empty() && form.inputBits != 0 &&
        wider->inputBits > form.inputBits)
      entry.widerInputs = name;
  }
}

namespace {
class Surveyor {
public:
  explicit Surveyor(ReportData &report) : report(report) {}

  void addInputs(const Layer &layer) {
    ReportedLayer &entry = report.layers.emplace_back();
    entry.name = layer.name;
    entry.kind = layer.kind;
    describeScheme(layer, report.constraints, entry);
    entry.isAdvisable = isProduct(layer) || layer.find(OperandRole::Weight);
    for (auto [number, operand] : llvm::enumerate(layer.operands)) {
      if (operand.role != OperandRole::Activation)
        continue;
      std::string name =
          layer.name + ".input" + (number ? std::to_string(number) : "");
      std::optional<size_t> index = addRange(getRounding(operand.get()), name);
      if (index && !llvm::is_contained(entry.ranges, *index))
        entry.ranges.push_back(*index);
    }
  }

  /// Joins the ranges that layer `number` copies between, to give `result`.
  void addSharing(const Layer &layer, size_t number, Value result) {
    if (!keepsScale(layer))
      return;
    for (Operation *user : result.getUsers()) {
      auto quantize = dyn_cast<QuantizeOp>(user);
      for (size_t input : report.layers[number].ranges) {
        if (!hasSameScale(getEncoding(ops[input]), getEncoding(quantize)))
          continue;
        classes.join(input, *addRange(quantize, layer.name + ".output"));
        links.emplace_back(input, number);
      }
    }
  }

  SmallVector<QuantizeOp> finish() {
    classes.compress();
    llvm::MapVector<unsigned, ReportedGroup> groups;
    for (auto [range, layer] : links) {
      SmallVector<size_t> &layers = groups[classes[range]].layers;
      if (layers.empty() || layers.back() != layer)
        layers.push_back(layer);
    }
    for (size_t range : llvm::seq(ops.size()))
      if (auto *group = groups.find(classes[range]); group != groups.end())
        group->second.ranges.push_back(range);
    llvm::append_range(report.groups, llvm::make_second_range(groups));
    return ops;
  }

private:
  std::optional<size_t> addRange(QuantizeOp op, std::string name) {
    qkernel::EncodingAttr encoding = getEncoding(op);
    if (!encoding)
      return std::nullopt;
    auto [entry, isNew] = indices.try_emplace(op, ops.size());
    if (isNew) {
      ops.push_back(op);
      classes.grow(ops.size());
      ReportedRange &range = report.ranges.emplace_back();
      range.name = std::move(name);
      range.grid = Grid::get(encoding);
    }
    return entry->second;
  }

  ReportData &report;
  SmallVector<QuantizeOp> ops;
  DenseMap<Operation *, size_t> indices;
  llvm::IntEqClasses classes;
  /// A range, and a layer that copies it.
  SmallVector<std::pair<size_t, size_t>> links;
};
} // namespace

SmallVector<QuantizeOp> survey(ArrayRef<Layer> layers, ReportData &report) {
  Surveyor surveyor(report);
  for (const Layer &layer : layers)
    surveyor.addInputs(layer);
  for (auto [number, layer] : llvm::enumerate(layers))
    for (Value result : layer.getResults())
      surveyor.addSharing(layer, number, result);
  return surveyor.finish();
}

} // namespace mlir::qgraph
