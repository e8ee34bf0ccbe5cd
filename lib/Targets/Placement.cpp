//===- Placement.cpp - Printing where a target runs each layer ------------===//

#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "Support/HeldWarnings.h"
#include "Support/PassDetail.h"
#include "Targets/Targets.h"
#include "mlir/IR/Matchers.h"
#include "qgraph/Dialect/QCall.h"

namespace mlir::qgraph {

static void printCounts(raw_ostream &os, Copies copies) {
  os << "copies: " << copies.uploads + copies.downloads << " ("
     << copies.uploads << " to the device, " << copies.downloads
     << " to the host)\n";
}

LogicalResult printCopies(raw_ostream &os, ModuleOp lowered) {
  FailureOr<std::vector<Program>> programs = readPrograms(lowered);
  if (failed(programs))
    return failure();
  const auto &targets = getRegistry<TargetRegistry>(lowered.getContext());
  Copies total;
  for (const Program &program : *programs) {
    if (program.copies) {
      total.uploads += program.copies->uploads;
      total.downloads += program.copies->downloads;
    } else if (targets.getRuntimeKind(program.target) ==
               RuntimeKind::Accelerator) {
      return emitError(lowered.getLoc())
             << "'" << program.name
             << "' does not record its copies; lower its model again";
    }
  }
  printCounts(os, total);
  return success();
}

/// A tensor stays on the device through these.
static bool keepsMemory(Operation *op) {
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op);
}

static bool isReadOnHost(Value result, const Target &accelerator) {
  SmallVector<Operation *> users(result.getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    if (keepsMemory(user))
      llvm::append_range(users, user->getUsers());
    else if (!isa<tensor::DimOp>(user) && !accelerator.runsOnAccelerator(user))
      return true;
  }
  return false;
}

/// Counts the tensors of a module in kernel form that change sides.
static Copies countCopies(ModuleOp module, const Target &accelerator) {
  Copies copies;
  DenseSet<Value> onDevice;
  module.walk([&](qcall::KernelOpInterface kernel) {
    if (!accelerator.runsOnAccelerator(kernel))
      return;
    for (auto [argument, tensor] : kernel.getRuntimeCall().arguments) {
      copies.addForArgument(argument);
      auto use = dyn_cast<qcall::BufferAttr>(argument);
      // A constant that is read whole, such as a bias, is uploaded only once.
      if (!use || (use.getAccess() == qcall::Access::ReadAll &&
                   matchPattern(tensor, m_Constant())))
        continue;
      while (keepsMemory(tensor.getDefiningOp()))
        tensor = tensor.getDefiningOp()->getOperand(0);
      bool isNew = onDevice.insert(tensor).second;
      if (use.getAccess() == qcall::Access::Write)
        copies.downloads += isReadOnHost(tensor, accelerator);
      else
        copies.uploads += isNew;
    }
  });
  return copies;
}

LogicalResult printPlacement(raw_ostream &os, ModuleOp module, StringRef name) {
  const Target *target = findTarget(module, name);
  OwningOpRef<ModuleOp> copy = target ? convertCopy(module) : nullptr;
  PassManager toKernels(module.getContext());
  // A model that has been through any stage carries the format's version.
  if (!module->hasAttr(kVersionAttr))
    toKernels.addPass(createQuantPrepare());
  toKernels.addPass(createQuantFuse());
  HeldWarnings givenByLowering(module.getContext());
  if (!copy || failed(toKernels.run(*copy)) ||
      failed(
          checkOps(*copy, *findTargetOfLastResort(module, name, kHostRuntime))))
    return failure();

  os << "target " << name.lower() << "\n";
  if (target->getRuntimeKind() == RuntimeKind::Accelerator)
    copy->walk([&](qcall::KernelOpInterface op) {
      bool isLayer = isKernelOp(op) && op->hasAttr("layer");
      if (!isLayer && !isa<WeightQuantizeOp>(op))
        return;
      os << "  " << escapeControls(getOpName(op));
      if (auto reason = isLayer ? target->whyRejected(op) : std::nullopt)
        os << " needs fallback=cpu: " << *reason << "\n";
      else
        os << " runs on the "
           << (target->runsOnAccelerator(op) ? "device\n" : "host\n");
    });
  printCounts(os, countCopies(*copy, *target));
  return success();
}

} // namespace mlir::qgraph
