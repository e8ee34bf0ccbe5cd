//===- Windows.cpp - What convolutions and pools share --------------------===//

#include "Layers/Windows.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

/// Adds one term, `loop` or `loop * constant`, of a window's index.
static bool addTerm(WindowAxis &window, AffineExpr term,
                    ArrayRef<utils::IteratorType> iterators) {
  int64_t factor = 1;
  if (term.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(term);
    auto constant = dyn_cast<AffineConstantExpr>(product.getRHS());
    factor = constant ? constant.getValue() : 0;
    term = product.getLHS();
  }
  auto loop = dyn_cast<AffineDimExpr>(term);
  if (!loop || factor < 1)
    return false;
  bool isPosition =
      iterators[loop.getPosition()] == utils::IteratorType::parallel;
  int64_t &step = isPosition ? window.stride : window.dilation;
  int64_t &known = isPosition ? window.positionLoop : window.offsetLoop;
  step = factor;
  // A window has only one loop of each sort.
  return std::exchange(known, loop.getPosition()) < 0;
}

std::optional<WindowedInput> analyzeWindows(linalg::LinalgOp op,
                                            size_t mostWindows) {
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  ArrayRef<int64_t> shape = getShape(op->getOperand(0));
  WindowedInput input;
  for (auto [index, expr] :
       llvm::enumerate(op.getIndexingMapsArray().front().getResults())) {
    auto axis = static_cast<int64_t>(index);
    if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
      input.plain.emplace_back(axis, loop.getPosition());
      continue;
    }
    if (expr == 0 && shape[axis] == 1)
      continue;
    SmallVector<AffineExpr, 2> terms = {expr};
    if (expr.getKind() == AffineExprKind::Add)
      terms = {cast<AffineBinaryOpExpr>(expr).getLHS(),
               cast<AffineBinaryOpExpr>(expr).getRHS()};
    WindowAxis window;
    window.axis = axis;
    for (AffineExpr term : terms)
      if (!addTerm(window, term, iterators))
        return std::nullopt;
    if (window.positionLoop < 0)
      return std::nullopt;
    input.windows.push_back(window);
  }
  // No loop may index the input twice.
  SmallVector<int64_t> loops =
      llvm::to_vector(llvm::make_second_range(input.plain));
  for (const WindowAxis &window : input.windows)
    loops.append({window.positionLoop, window.offsetLoop});
  llvm::erase(loops, -1);
  llvm::sort(loops);
  if (input.windows.empty() || input.windows.size() > mostWindows ||
      llvm::adjacent_find(loops) != loops.end())
    return std::nullopt;
  input.firstDim = input.windows.size() == 1;
  return input;
}

bool setWindow(Layer &layer, linalg::LinalgOp op, const WindowedInput &input) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  for (auto [i, window] : llvm::enumerate(input.windows)) {
    int64_t kernel = window.offsetLoop < 0 ? 1 : extents[window.offsetLoop];
    int64_t size = getShape(op->getOperand(0))[window.axis];
    int64_t positions = extents[window.positionLoop];
    if (kernel < 1)
      return false;
    int64_t slack =
        std::max<int64_t>(size, 0) - (window.dilation * (kernel - 1) + 1);
    if (ShapedType::isStatic(size) && ShapedType::isStatic(positions) &&
        (slack < 0 || positions != slack / window.stride + 1))
      return false;
    layer.window.kernel[input.firstDim + i] = kernel;
    layer.window.strides[input.firstDim + i] = window.stride;
    layer.window.dilations[input.firstDim + i] = window.dilation;
  }
  return true;
}

bool feedsOnlyWindows(Value value) {
  return getOnlyUse(value) || llvm::all_of(value.getUses(), [](OpOperand &use) {
           auto reader = dyn_cast<linalg::LinalgOp>(use.getOwner());
           return !readsElements(use) ||
                  (reader && use.getOperandNumber() == 0 &&
                   analyzeWindows(reader));
         });
}

void absorbPadding(Layer &layer, function_ref<bool(double)> acceptsValue) {
  LayerOperand &input = layer.operands.front();
  auto pad = input.get().getDefiningOp<tensor::PadOp>();
  if (!pad || pad->getNumOperands() != 1 || !feedsOnlyWindows(pad))
    return;
  std::optional<double> value = getPaddingValue(pad);
  if (!value || !acceptsValue(*value))
    return;
  SmallVector<int64_t> low(pad.getStaticLow()), high(pad.getStaticHigh());
  std::array<int64_t, 4> padding = {};
  for (int i : {0, 1}) {
    if (input.layout[i + 1].empty())
      continue;
    if (input.layout[i + 1].size() != 1)
      return;
    int64_t axis = input.layout[i + 1].front();
    padding[i] = std::exchange(low[axis], 0);
    padding[i + 2] = std::exchange(high[axis], 0);
  }
  auto isZero = [](int64_t amount) { return amount == 0; };
  if (!llvm::all_of(low, isZero) || !llvm::all_of(high, isZero) ||
      *llvm::min_element(padding) < 0)
    return;
  layer.window.padding = padding;
  input.edge = &pad.getSourceMutable();
  layer.ops.push_back(pad);
}

} // namespace mlir::qgraph
