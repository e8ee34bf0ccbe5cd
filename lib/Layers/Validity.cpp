//===- Validity.cpp - Checking what a host's matcher returns --------------===//

#include "Layers/Validity.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Kinds.h"

namespace mlir::qgraph {

namespace {
/// What a built-in kind's annotator and kernels assume.
struct Form {
  size_t activations = 1;
  /// The groups in the layouts of the activations and the result; 0 for any.
  size_t groups = 0;
  /// Those in the layout of the weight; 0 if there is none.
  size_t weightGroups = 0;
};

class MatchVerifier {
public:
  MatchVerifier(Operation *op, const Layer &layer) : op(op), layer(layer) {}
  LogicalResult verify() const;

private:
  InFlightDiagnostic report() const {
    return emitError(op->getLoc())
           << "the matcher of '" << op->getName() << "' returned an invalid "
           << (layer.kind.empty() ? "" : layer.kind + " ") << "layer: ";
  }
  LogicalResult verifyFields() const;
  LogicalResult verifyLayout(const Twine &field, Value value,
                             const Layout &layout, size_t groups,
                             bool mayBroadcast) const;
  LogicalResult verifyRoles(const Form &form) const;
  LogicalResult verifyWindow() const;
  LogicalResult verifySizes() const;

  Operation *op;
  const Layer &layer;
};
} // namespace

static bool hasWindow(const Layer &layer) {
  return isConvolution(layer) || llvm::is_contained(kPoolKinds, layer.kind);
}

static std::optional<Form> getForm(const Layer &layer) {
  if (layer.kind == "linear")
    return Form{1, std::max<size_t>(layer.operands[0].layout.size(), 1), 2};
  if (layer.kind == "matmul")
    return Form{2, 3, 0};
  if (hasWindow(layer))
    return Form{1, 4, isConvolution(layer) ? 4U : 0U};
  if (layer.kind == "embedding")
    return Form{0, 0, 2};
  if (llvm::is_contained({"add", "sub", "mul"}, layer.kind))
    return Form{2, 0, 0};
  return std::nullopt;
}

LogicalResult MatchVerifier::verifyFields() const {
  if (layer.kind.empty())
    return report() << "'kind' is not set";
  if (!layer.anchor)
    return report() << "'anchor' is not set";
  if (!layer.result)
    return report() << "'result' is not set";
  if (llvm::is_contained(layer.ops, nullptr))
    return report() << "'ops' holds a null op";
  if (layer.operands.empty())
    return report() << "'operands' is empty";
  for (auto [index, operand] : llvm::enumerate(layer.operands))
    if (!operand.edge)
      return report() << "'operands[" << index << "].edge' is not set";
  return success();
}

LogicalResult MatchVerifier::verifyLayout(const Twine &field, Value value,
                                          const Layout &layout, size_t groups,
                                          bool mayBroadcast) const {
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

LogicalResult MatchVerifier::verifyRoles(const Form &form) const {
  SmallVector<OperandRole> roles(form.activations, OperandRole::Activation);
  bool mayHaveBias = form.activations != 0 && form.weightGroups != 0;
  if (form.weightGroups != 0)
    roles.push_back(OperandRole::Weight);
  if (mayHaveBias && layer.operands.size() > roles.size())
    roles.push_back(OperandRole::Bias);
  auto getRole = [](const LayerOperand &operand) { return operand.role; };
  if (llvm::equal(roles, llvm::map_range(layer.operands, getRole)))
    return success();
  return report() << "'operands' must be "
                  << (mayHaveBias
                          ? "an activation, a weight and optionally a bias"
                      : form.activations == 0 ? "one weight"
                      : form.activations == 1 ? "one activation"
                                              : "two activations");
}

LogicalResult MatchVerifier::verifyWindow() const {
  const Window &window = layer.window;
  for (auto steps : {window.strides, window.dilations, window.spread})
    if (*llvm::min_element(steps) < 1)
      return report()
             << "'window' needs positive strides, dilations and spread";
  if (layer.groups < 1)
    return report() << "'groups' must be positive";
  return success();
}

LogicalResult MatchVerifier::verifySizes() const {
  auto shapeOf = [&](size_t index) {
    const LayerOperand &operand = layer.operands[index];
    return getCanonicalShape(getShape(operand.get()), operand.layout);
  };
  auto agree = [&](StringRef what, int64_t a, int64_t b) -> LogicalResult {
    if (a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b))
      return success();
    return report() << "its layouts give both " << a << " and " << b << " "
                    << what;
  };
  bool isMatmul = layer.kind == "matmul";
  SmallVector<int64_t> right = shapeOf(1);
  int64_t depth = isMatmul ? right[1] : right.back();
  if (isConvolution(layer) && ShapedType::isStatic(depth))
    depth *= layer.groups;
  int64_t channels =
      getCanonicalShape(getShape(layer.result), layer.resultLayout).back();
  return failure(
      failed(agree("input channels", shapeOf(0).back(), depth)) ||
      failed(agree("output channels", isMatmul ? right.back() : right.front(),
                   channels)) ||
      (layer.find(OperandRole::Bias) &&
       failed(agree("output channels", shapeOf(2).front(), channels))));
}

LogicalResult MatchVerifier::verify() const {
  if (failed(verifyFields()))
    return failure();
  std::optional<Form> form = getForm(layer);
  if (form && failed(verifyRoles(*form)))
    return failure();
  for (auto [index, operand] : llvm::enumerate(layer.operands)) {
    size_t groups = !form                                     ? 0
                    : operand.role == OperandRole::Activation ? form->groups
                    : operand.role == OperandRole::Weight ? form->weightGroups
                                                          : 1;
    if (failed(verifyLayout("operands[" + Twine(index) + "].layout",
                            operand.get(), operand.layout, groups,
                            operand.role != OperandRole::Activation)))
      return failure();
  }
  return failure(
      failed(verifyLayout("resultLayout", layer.result, layer.resultLayout,
                          form ? form->groups : 0, /*mayBroadcast=*/false)) ||
      (hasWindow(layer) && failed(verifyWindow())) ||
      (isProduct(layer) && failed(verifySizes())));
}

LogicalResult verifyMatch(Operation *op, const Layer &layer) {
  return MatchVerifier(op, layer).verify();
}

} // namespace mlir::qgraph
