//===- RaiseExperts.cpp - Finds the products of a mixture of experts ------===//
//
// Front ends have no op for one. Either they gather a weight for each token, or
// they compute every expert and multiply by a gate that is mostly zero.
//
//===----------------------------------------------------------------------===//

#include "Prepare/ExpertProduct.h"
#include "Prepare/Prepare.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

void raiseExperts(ModuleOp module) {
  SmallVector<Operation *> multiplies;
  module.walk([&](linalg::LinalgOp op) {
    if (isOnF32Tensors(op) && (isMultiplyAccumulate(*op.getBlock()) ||
                               isa_and_nonnull<arith::MulFOp>(matchBinary(op))))
      multiplies.push_back(op);
  });
  SetVector<Operation *> gathers;
  RoutingSearch gates = searchForGates();
  for (Operation *op : multiplies) {
    for (unsigned number : {0, 1}) {
      if (op->use_empty())
        break;
      std::optional<ExpertProduct> product = analyzeProduct(op, number);
      if (Operation *gather = product ? raiseGathered(*product) : nullptr)
        gathers.insert(gather);
      else
        raiseBehindGate(op->getOpOperand(number), op->getOpOperand(1 - number),
                        gates);
    }
  }
  // The choices repeat these assertions, which would keep the gathers alive.
  for (Operation *gather : gathers)
    gather->walk([](cf::AssertOp assertion) { assertion.erase(); });
}

} // namespace mlir::qgraph
