//===- RuntimeTarget.cpp - Targets that call our runtimes -----------------===//

#include "Targets/RuntimeTarget.h"
#include "Dialect/Common.h"
#include "mlir/Transforms/Passes.h"
#include "qgraph/Dialect/QKernel.h"
#include "qrt/qrt.h"

namespace mlir::qgraph {

std::optional<std::string> RuntimeTarget::whyRejected(Operation *kernel) const {
  if (isa<qkernel::ObserveOp>(kernel))
    return std::nullopt;
  for (Value value :
       llvm::concat<Value>(kernel->getOperands(), kernel->getResults()))
    if (isa<ShapedType>(value.getType()) &&
        getShape(value).size() > QRT_MAX_RANK)
      return "its rank exceeds " + std::to_string(QRT_MAX_RANK);
  return BuiltinTarget::whyRejected(kernel);
}

void RuntimeTarget::addKernelPasses(OpPassManager &passes) const {
  passes.addPass(createLowerForeignOps());
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createVerifyLowerable());
  passes.addPass(createExpandFixedPoint());
  if (hasAttention())
    passes.addPass(createFuseAttention());
  passes.addPass(createReadCaches());
  passes.addPass(createNameInputs());
}

void RuntimeTarget::addBufferPasses(OpPassManager &passes) const {
  passes.addPass(createExpandConversions({hasAttention()}));
  passes.addPass(createFuseElementwise());
  passes.addPass(createInvokeRuntime());
  passes.addPass(createBuildEntryPoints({name}));
  passes.addPass(createBufferize());
}

int64_t countProducts(Operation *kernel) {
  SmallVector<Value> matrices = getKernelWeights(kernel).matrices;
  if (matrices.empty() || !getElementTypeOrSelf(matrices.front()).isInteger())
    return 0;
  return ShapedType::getNumElements(getShape(matrices.front()).drop_front());
}

std::optional<std::string> whyTooDeep(Operation *kernel) {
  if (countProducts(kernel) > 131071)
    return "its integer sums have over 131,071 products";
  return std::nullopt;
}

} // namespace mlir::qgraph
