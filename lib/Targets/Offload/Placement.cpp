//===- Placement.cpp - Printing where a target runs each layer ------------===//

#include "Dialect/Common.h"
#include "Fuse/Fuse.h"
#include "Lowering/Lowering.h"
#include "Prepare/Prepare.h"
#include "Targets/Offload/Accelerators.h"
#include "Targets/Offload/Offload.h"
#include "Targets/Targets.h"

namespace mlir::qgraph {

void printCopies(raw_ostream &os, ModuleOp lowered) {
  int64_t uploads = 0, downloads = 0;
  lowered.walk([&](func::CallOp call) {
    auto [runtime, name] = call.getCallee().rsplit('_');
    if (runtime.consume_front("qrt_") && findAccelerator(runtime)) {
      // The host sorts the rows of experts.
      uploads += name == kUpload || name == kMoe;
      downloads += name == kDownload || name == kMoe;
    }
  });
  os << "copies: " << uploads + downloads << " (" << uploads
     << " to the device, " << downloads << " to the host)\n";
}

LogicalResult printPlacement(raw_ostream &os, ModuleOp module, StringRef name) {
  const Target *target = findTarget(module, name);
  if (!target)
    return failure();
  OwningOpRef<ModuleOp> copy = convertCopy(module);
  auto run = [](OpPassManager &pipeline, Operation *op) {
    PassManager passes(op->getName());
    static_cast<OpPassManager &>(passes) = pipeline;
    return passes.run(op);
  };
  if (!copy || failed(prepare(*copy, run)))
    return failure();
  fuse(*copy);
  const Accelerator *accelerator = findAccelerator(name);
  if (failed(checkKernels(*copy, *findJudge(module, name, /*fallback=*/"cpu"))))
    return failure();

  os << "target " << name.lower() << "\n";
  copy->walk([&](Operation *op) {
    bool isLayer = op->hasAttr("layer") &&
                   isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect());
    if (!accelerator || !(isLayer || isa<WeightQuantizeOp>(op)))
      return;
    os << "  " << escapeControls(getKernelName(op));
    if (std::optional<std::string> reason = accelerator->whyRejected(op))
      os << " needs fallback=cpu: " << *reason << "\n";
    else
      os << " runs on the " << (accelerator->runs(op) ? "device\n" : "host\n");
  });
  if (accelerator && failed(target->lower(*copy, run)))
    return failure();
  printCopies(os, *copy);
  return success();
}

} // namespace mlir::qgraph
