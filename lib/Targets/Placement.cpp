//===- Placement.cpp - Printing where a target runs each layer ------------===//

#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Pass.h"
#include "Support/HeldWarnings.h"
#include "Targets/Targets.h"

namespace mlir::qgraph {

static void printCounts(raw_ostream &os, int64_t uploads, int64_t downloads) {
  os << "copies: " << uploads + downloads << " (" << uploads
     << " to the device, " << downloads << " to the host)\n";
}

/// A lowered module holds only upstream ops, so this counts calls by symbol.
LogicalResult printCopies(raw_ostream &os, ModuleOp lowered) {
  FailureOr<std::vector<Program>> programs = readPrograms(lowered);
  if (failed(programs))
    return failure();
  llvm::StringMap<int64_t> calls;
  lowered.walk([&](func::CallOp call) { ++calls[call.getCallee()]; });
  StringRef target = programs->empty() ? StringRef() : programs->front().target;
  auto count = [&](StringRef function) {
    RuntimeKind kind = getRegistry<TargetRegistry>(lowered.getContext())
                           .getRuntimeKind(target);
    return kind == RuntimeKind::Accelerator
               ? calls.lookup(getRuntimeSymbol(target, function))
               : 0;
  };
  // The host sorts the rows of experts.
  printCounts(os, count(kUpload) + count("moe"),
              count(kDownload) + count("moe"));
  return success();
}

LogicalResult printPlacement(raw_ostream &os, ModuleOp module, StringRef name) {
  const Target *target = findTarget(module, name);
  OwningOpRef<ModuleOp> copy = target ? convertCopy(module) : nullptr;
  auto run = [](OpPassManager &pipeline, Operation *op) {
    PassManager passes(op->getName());
    static_cast<OpPassManager &>(passes) = pipeline;
    return passes.run(op);
  };
  OpPassManager toKernels(ModuleOp::getOperationName());
  toKernels.addPass(createQuantPrepare());
  toKernels.addPass(createQuantFuse());
  HeldWarnings givenByLowering(module.getContext());
  if (!copy || failed(run(toKernels, *copy)) ||
      failed(
          checkOps(*copy, *findTargetOfLastResort(module, name, kHostRuntime))))
    return failure();

  os << "target " << name.lower() << "\n";
  if (target->getRuntimeKind() != RuntimeKind::Accelerator) {
    printCounts(os, 0, 0);
    return success();
  }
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
  return failure(failed(target->lower(*copy, run)) ||
                 failed(printCopies(os, *copy)));
}

} // namespace mlir::qgraph
