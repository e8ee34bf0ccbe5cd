//===- ScalarProgram.cpp - Runs the body of a linalg op -------------------===//

#include "Analysis/ScalarProgram.h"
#include "Analysis/Constants.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::qgraph {

/// The element of a constant at the given indices.
static ScalarFunction getLookup(Value tensor) {
  std::optional<StridedConstant> constant = readConstant(tensor);
  if (!constant)
    return nullptr;
  return [table = *constant](ArrayRef<double> x) -> std::optional<double> {
    int64_t offset = table.offset;
    for (auto [index, size, stride] :
         llvm::zip_equal(x, table.shape, table.strides)) {
      if (index < 0 || index >= double(size))
        return std::nullopt;
      offset += int64_t(index) * stride;
    }
    return table.elements[offset];
  };
}

static ScalarFunction getStepFunction(Operation *op) {
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return getLookup(extract.getTensor());
  if (!isa<cf::AssertOp>(op))
    return getScalarFunction(op);
  return [](ArrayRef<double> x) {
    return x[0] != 0 ? std::optional(1.0) : std::nullopt;
  };
}

static OperandRange getScalarOperands(Operation *op) {
  return op->getOperands().drop_front(isa<tensor::ExtractOp>(op));
}

std::optional<ScalarProgram> ScalarProgram::compile(linalg::LinalgOp op,
                                                    Value result) {
  Block &body = *op.getBlock();
  bool asserts = llvm::is_contained(body.back().getOperands(), result);
  DenseSet<Value> needed = {result};
  SmallVector<Operation *> slice;
  for (Operation &step : llvm::reverse(body)) {
    if ((asserts && isa<cf::AssertOp>(step)) ||
        llvm::any_of(step.getResults(),
                     [&](Value value) { return needed.contains(value); })) {
      slice.push_back(&step);
      needed.insert_range(getScalarOperands(&step));
    }
  }

  ScalarProgram program;
  program.firstLoop = body.getNumArguments();
  program.slots.resize(program.firstLoop + op.getNumLoops());
  program.isRead.resize(program.slots.size());
  DenseMap<Value, unsigned> slotOf;
  auto addSlot = [&](double value) {
    program.slots.push_back(value);
    return unsigned(program.slots.size() - 1);
  };
  auto findSlot = [&](Value value) -> std::optional<unsigned> {
    if (slotOf.contains(value))
      return slotOf[value];
    auto argument = dyn_cast<BlockArgument>(value);
    auto loop = value.getDefiningOp<linalg::IndexOp>();
    if (loop || (argument && argument.getOwner() == &body)) {
      unsigned slot =
          loop ? program.firstLoop + loop.getDim() : argument.getArgNumber();
      program.isRead[slot] = true;
      return slot;
    }
    std::optional<Elements> constant = evaluate(value);
    if (!constant)
      return std::nullopt;
    return slotOf[value] = addSlot((*constant)[0]);
  };

  for (Operation *source : llvm::reverse(slice)) {
    if (isa<linalg::IndexOp, arith::ConstantOp>(source))
      continue;
    Step step{getStepFunction(source), {}};
    if (!step.function)
      return std::nullopt;
    for (Value operand : getScalarOperands(source)) {
      std::optional<unsigned> slot = findSlot(operand);
      if (!slot)
        return std::nullopt;
      step.operands.push_back(*slot);
    }
    step.result = addSlot(0);
    for (Value value : source->getResults())
      slotOf[value] = step.result;
    program.steps.push_back(std::move(step));
  }
  std::optional<unsigned> slot = findSlot(result);
  if (!slot)
    return std::nullopt;
  program.resultSlot = *slot;
  return program;
}

std::optional<double> ScalarProgram::run() {
  SmallVector<double, 8> operands;
  for (const Step &step : steps) {
    operands.clear();
    for (unsigned slot : step.operands)
      operands.push_back(slots[slot]);
    std::optional<double> value = step.function(operands);
    if (!value)
      return std::nullopt;
    slots[step.result] = *value;
  }
  return slots[resultSlot];
}

} // namespace mlir::qgraph
