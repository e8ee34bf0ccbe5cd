//===- Survey.cpp - A model's schemes, ranges and groups ------------------===//
//
// Q/DQ form records neither schemes nor sharing, so both are read off the ops.
//
//===----------------------------------------------------------------------===//

#include "Survey.h"

#include "Analysis/Constants.h"
#include "Analysis/Packed.h"
#include "Dialect/Common.h"
#include "Schemes/Encodings.h"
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

/// 4-bit codes are stored one a byte, so only their values tell.
static unsigned getCodeBits(Value codes) {
  unsigned bits = getTensorType(codes).getElementTypeBitWidth();
  std::optional<StridedConstant> constant = readConstant(codes);
  if (!constant)
    return bits;
  bool isNarrow = true;
  forEachOffset(constant->shape, constant->strides, constant->offset,
                [&](int64_t offset) {
                  isNarrow =
                      isNarrow && std::abs(constant->elements[offset]) <= 7;
                });
  return isNarrow ? 4 : bits;
}

static Widths getWidths(const Layer &layer) {
  Widths widths;
  for (const LayerOperand &operand : layer.operands) {
    if (operand.role == OperandRole::Bias)
      continue;
    auto dequantize = getViewRoot(operand.get()).getDefiningOp<DequantizeOp>();
    if (operand.role == OperandRole::Weight) {
      if (dequantize)
        widths.weight = getCodeBits(dequantize.getInput());
      for (ReconstructOp part : getPackedParts(operand)) {
        widths.isPacked = true;
        for (int32_t bits : part.getGroupBits())
          widths.weight = std::max(widths.weight, unsigned(bits));
      }
    } else if (dequantize && widths.input == 0) {
      widths.input = dequantize.getInput().getType().getElementTypeBitWidth();
      // A matmul's scale for each row belongs to its static scheme.
      widths.isDynamic = !isMatmul(layer) && !isConstant(dequantize.getScale());
    }
  }
  return widths;
}

static std::string nameScheme(const Layer &layer, Widths widths) {
  if ((layer.find(OperandRole::Weight) ? widths.weight : widths.input) == 0)
    return kFloatScheme.str();
  std::string weight = "W" + std::to_string(widths.weight ? widths.weight : 8);
  std::string input = "A" + std::to_string(widths.input);
  if (widths.isDynamic)
    return weight + input + "_DYNAMIC";
  if (widths.input == 0)
    return widths.isPacked ? weight + "A16" : weight;
  return weight == "W8" && input == "A8" ? weight + input : input + weight;
}

/// Whether each element of the result is one of an input, or between two.
static bool keepsScale(const Layer &layer) {
  return computes(layer, Computation::Move) ||
         computes(layer, Computation::Interpolation) ||
         (computes(layer, Computation::Pool) && layer.getTraits().takesMaximum);
}

namespace {
class Surveyor {
public:
  explicit Surveyor(Report &report) : report(report) {}

  void addInputs(const Layer &layer) {
    ReportedLayer &entry = report.layers.emplace_back();
    entry.name = layer.name;
    entry.kind = layer.kind;
    entry.widths = getWidths(layer);
    entry.scheme = nameScheme(layer, entry.widths);
    entry.isHeavy = isProduct(layer) || layer.find(OperandRole::Weight);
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

  /// Joins the ranges that layer `number` copies between.
  void addSharing(const Layer &layer, size_t number) {
    if (!keepsScale(layer))
      return;
    for (Operation *user : layer.result.getUsers()) {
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
      range.scale = encoding.getScaleValue();
      range.zeroPoint = encoding.getZeroPoint();
      range.min = encoding.getMin();
      range.max = encoding.getMax();
    }
    return entry->second;
  }

  Report &report;
  SmallVector<QuantizeOp> ops;
  DenseMap<Operation *, size_t> indices;
  llvm::IntEqClasses classes;
  /// A range, and a layer that copies it.
  SmallVector<std::pair<size_t, size_t>> links;
};
} // namespace

SmallVector<QuantizeOp> survey(ArrayRef<Layer> layers, Report &report) {
  Surveyor surveyor(report);
  for (const Layer &layer : layers)
    surveyor.addInputs(layer);
  for (auto [number, layer] : llvm::enumerate(layers))
    surveyor.addSharing(layer, number);
  return surveyor.finish();
}

} // namespace mlir::qgraph
