//===- Placement.cpp - Printing where a target runs each layer ------------===//

#include "Dialect/Common.h"
#include "Fuse/Fuse.h"
#include "Lowering/Calls/Program.h"
#include "Support/PassDetail.h"
#include "Targets/Targets.h"
#include "mlir/IR/Matchers.h"
#include "qgraph/Dialect/QCall.h"

namespace mlir::qgraph {

/// How often a run copies a tensor to an accelerator, and back to the host.
static void printCounts(raw_ostream &os, int64_t uploads, int64_t downloads) {
  os << "copies: " << uploads + downloads << " (" << uploads
     << " to the device, " << downloads << " to the host)\n";
}

/// A lowered module holds only calls of the C interface, so this counts those.
LogicalResult printCopies(raw_ostream &os, ModuleOp lowered) {
  FailureOr<std::vector<Program>> programs = readPrograms(lowered);
  if (failed(programs))
    return failure();
  llvm::StringMap<int64_t> calls;
  lowered.walk([&](func::CallOp call) { ++calls[call.getCallee()]; });
  StringRef name = programs->empty() ? "" : StringRef(programs->front().target);
  const Target *target =
      getRegistry<TargetRegistry>(lowered.getContext()).lookup(name);
  auto count = [&](StringRef function) {
    return target && target->getRuntimeKind() == RuntimeKind::Accelerator
               ? calls.lookup(
                     ("qrt_" + target->getRuntimeName() + "_" + function).str())
               : 0;
  };
  printCounts(os, count("upload") + count("moe"),
              count("download") + count("moe"));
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

/// Prints how many tensors of a module in kernel form change sides.
static void printCrossings(raw_ostream &os, ModuleOp module,
                           const Target &accelerator) {
  int64_t uploads = 0, downloads = 0;
  DenseSet<Value> onDevice;
  module.walk([&](qcall::KernelOpInterface kernel) {
    if (!accelerator.runsOnAccelerator(kernel))
      return;
    for (auto [argument, tensor] : kernel.getRuntimeCall().arguments) {
      // To choose among an array of experts, the host sorts the rows.
      if (isa<ArrayAttr>(argument)) {
        ++downloads;
        ++uploads;
      }
      auto use = dyn_cast<qcall::BufferAttr>(argument);
      // A constant that is read whole, such as a bias, is uploaded only once.
      if (!use || (use.getAccess() == qcall::Access::ReadAll &&
                   matchPattern(tensor, m_Constant())))
        continue;
      while (keepsMemory(tensor.getDefiningOp()))
        tensor = tensor.getDefiningOp()->getOperand(0);
      bool isNew = onDevice.insert(tensor).second;
      if (use.getAccess() == qcall::Access::Write)
        downloads += isReadOnHost(tensor, accelerator);
      else
        uploads += isNew;
    }
  });
  printCounts(os, uploads, downloads);
}

LogicalResult printPlacement(raw_ostream &os, ModuleOp module, StringRef name) {
  const Target *target = findTarget(module, name);
  if (!target)
    return failure();
  OwningOpRef<ModuleOp> preview;
  if (!isInKernelForm(module) || containsOp(module, isElidedConstant)) {
    if (!(preview = previewKernelForm(module)))
      return failure();
    module = *preview;
  }
  if (failed(checkOps(module,
                      *findTargetOfLastResort(module, name, kHostRuntime))))
    return failure();

  os << "target " << name.lower() << "\n";
  if (target->getRuntimeKind() == RuntimeKind::Accelerator)
    module.walk([&](qcall::KernelOpInterface op) {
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
  printCrossings(os, module, *target);
  return success();
}

} // namespace mlir::qgraph
