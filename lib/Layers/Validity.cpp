//===- Validity.cpp - Checking what a host's matcher returns --------------===//

#include "Layers/Validity.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Starts the error about one matched layer.
using MistakeReporter = function_ref<InFlightDiagnostic()>;

static bool isComputedBeside(Value a, Value b) {
  return isa_and_present<OpResult>(a) && isa<OpResult>(b) &&
         a.getParentBlock() == b.getParentBlock();
}

static LogicalResult verifyLayerFields(MistakeReporter report,
                                       const Layer &layer) {
  if (layer.kind.empty())
    return report() << "'kind' is not set";
  if (!layer.anchor)
    return report() << "'anchor' is not set";
  if (!layer.result)
    return report() << "'result' is not set";
  if (llvm::is_contained(layer.ops, nullptr))
    return report() << "'ops' holds a null op";
  if (!llvm::is_contained(layer.ops, layer.anchor))
    return report() << "'ops' lacks the anchor";
  for (Value result : layer.getResults())
    if (result && !llvm::is_contained(layer.ops, result.getDefiningOp()))
      return report() << "'ops' lacks an op that computes a result";
  if (layer.groups < 1)
    return report() << "'groups' must be positive";
  if (layer.operands.empty())
    return report() << "'operands' is empty";
  for (auto [index, operand] : llvm::enumerate(layer.operands))
    if (!operand.edge)
      return report() << "'operands[" << index << "].edge' is not set";
  for (auto [index, other] : llvm::enumerate(layer.otherResults))
    if (!isComputedBeside(other.value, layer.result))
      return report()
             << "'otherResults[" << index
             << "].value' and 'result' must be results of ops in one block";
  return success();
}

static LogicalResult verifyLayout(MistakeReporter report, const Twine &field,
                                  Value value, const Layout &layout,
                                  size_t groups, bool mayBroadcast) {
  auto fail = [&] { return report() << "'" << field << "' "; };
  if (groups != 0 && layout.size() != groups)
    return fail() << "has " << layout.size() << " groups, but needs " << groups;
  if (layout.empty())
    return success();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return fail() << "is for " << value.getType() << ", which has no axes";
  SmallVector<int64_t> axes = flatten(layout);
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= type.getRank())
      return fail() << "lists axis " << axis << ", which " << type << " lacks";
    if (llvm::count(axes, axis) > 1)
      return fail() << "lists axis " << axis << " twice";
  }
  for (auto [axis, size] : llvm::enumerate(type.getShape()))
    if (!mayBroadcast && size != 1 && !llvm::is_contained(axes, axis))
      return fail() << "omits axis " << axis << " of " << type;
  return success();
}

static std::string describeOperands(const CanonicalForm &form) {
  std::string activations = std::to_string(form.activations) + " activations";
  if (form.activations == 1)
    activations = form.weightRank == 0 ? "one activation" : "an activation";
  if (form.activations == 2)
    activations = "two activations";
  if (form.weightRank == 0)
    return activations;
  return form.activations == 0
             ? "one weight"
             : activations + ", a weight and optionally a bias";
}

static LogicalResult verifyRoles(MistakeReporter report, const Layer &layer,
                                 const CanonicalForm &form) {
  SmallVector<OperandRole> roles(form.activations, OperandRole::Activation);
  bool mayHaveBias = form.activations != 0 && form.weightRank != 0;
  if (form.weightRank != 0)
    roles.push_back(OperandRole::Weight);
  if (mayHaveBias && layer.operands.size() > roles.size())
    roles.push_back(OperandRole::Bias);
  auto getRole = [](const LayerOperand &operand) { return operand.role; };
  if (llvm::equal(roles, llvm::map_range(layer.operands, getRole)))
    return success();
  return report() << "'operands' must be " << describeOperands(form);
}

static LogicalResult verifyWindow(MistakeReporter report,
                                  const Window &window) {
  for (auto steps : {window.strides, window.dilations, window.spread})
    if (*llvm::min_element(steps) < 1)
      return report()
             << "'window' needs positive strides, dilations and spread";
  return success();
}

static LogicalResult verifySizes(MistakeReporter report, const Layer &layer) {
  auto shapeOf = [&](size_t i) { return getCanonicalShape(layer.operands[i]); };
  auto agree = [&](StringRef what, int64_t a, int64_t b) -> LogicalResult {
    if (a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b))
      return success();
    return report() << "its layouts give both " << a << " and " << b << " "
                    << what;
  };

  SmallVector<int64_t> right = shapeOf(1);
  int64_t depth = isMatmul(layer) ? right[1] : right.back();
  if (isConvolution(layer) && ShapedType::isStatic(depth))
    depth *= layer.groups;
  int64_t columns = isMatmul(layer) ? right.back() : right.front();
  if (layer.getTraits().choosesExperts && ShapedType::isStatic(columns))
    columns /= layer.groups;
  int64_t channels = getCanonicalResultShape(layer).back();
  return failure(
      failed(agree("input channels", shapeOf(0).back(), depth)) ||
      failed(agree("output channels", columns, channels)) ||
      (layer.find(OperandRole::Bias) &&
       failed(agree("output channels", shapeOf(2).front(), channels))));
}

LogicalResult verifyMatch(Operation *op, const Layer &layer) {
  auto report = [&] {
    return emitError(op->getLoc())
           << "the matcher of '" << op->getName() << "' returned an invalid "
           << (layer.kind.empty() ? "" : layer.kind + " ") << "layer: ";
  };
  if (failed(verifyLayerFields(report, layer)))
    return failure();
  const KindTraits &traits = layer.getTraits();
  if (traits.form && failed(verifyRoles(report, layer, *traits.form)))
    return failure();
  CanonicalForm form = traits.form.value_or(CanonicalForm());
  if (isProduct(layer) && form.rank == 0)
    form.rank = std::max<size_t>(layer.operands.front().layout.size(), 1);
  for (auto [index, operand] : llvm::enumerate(layer.operands)) {
    bool isActivation = operand.role == OperandRole::Activation;
    size_t groups = isActivation ? form.rank : form.weightRank;
    if (traits.form && operand.role == OperandRole::Bias)
      groups = 1;
    if (failed(verifyLayout(report, "operands[" + Twine(index) + "].layout",
                            operand.get(), operand.layout, groups,
                            /*mayBroadcast=*/!isActivation)))
      return failure();
  }
  for (auto [index, other] : llvm::enumerate(layer.otherResults))
    if (failed(verifyLayout(report, "otherResults[" + Twine(index) + "].layout",
                            other.value, other.layout, /*groups=*/0,
                            /*mayBroadcast=*/false)))
      return failure();
  return failure(
      failed(verifyLayout(report, "resultLayout", layer.result,
                          layer.resultLayout, form.rank,
                          /*mayBroadcast=*/false)) ||
      (traits.hasWindow && failed(verifyWindow(report, layer.window))) ||
      (isProduct(layer) && failed(verifySizes(report, layer))));
}

} // namespace mlir::qgraph
