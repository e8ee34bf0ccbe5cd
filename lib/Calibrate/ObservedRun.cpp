//===- ObservedRun.cpp - Showing a model's tensors to callbacks -----------===//

#include "Calibrate/ObservedRun.h"

#include "Analysis/Layout.h"
#include "Lowering/Kernels/Kernels.h"
#include "Support/HeldWarnings.h"
#include "Support/Progress.h"
#include "qgraph/Dialect/QKernel.h"
#include "qrt/cpu.h"

namespace mlir::qgraph {

static qrt_status callWatcher(qrt_context *context, int64_t site,
                              const qrt_tensor *tensor) {
  if (!context)
    return QRT_INVALID_ARGUMENT;
  auto &watchers =
      *static_cast<std::vector<Watcher> *>(qrt_cpu_context_user_data(context));
  ArrayRef shape(tensor->shape, tensor->rank);
  WatchedTensor seen{shape,
                     {static_cast<const float *>(tensor->data),
                      size_t(getNumElements(shape))}};
  watchers[site](seen);
  return seen.problem.empty() ? QRT_OK
                              : qrt_cpu_fail(context, seen.problem.c_str());
}

void WatchedProgram::watch(OpBuilder &builder, Value tensor, Watcher watcher,
                           const Layout &layout) {
  builder.getContext()->loadDialect<qkernel::QKernelDialect>();
  qkernel::ObserveOp::create(
      builder, tensor.getLoc(),
      layout.empty() ? tensor : toCanonical(builder, tensor, layout),
      uint32_t(watchers.size()), /*ordered=*/!layout.empty());
  watchers.push_back(std::move(watcher));
}

LogicalResult WatchedProgram::compile(OwningOpRef<ModuleOp> module,
                                      StringRef entry, int threads,
                                      Purpose purpose) {
  ExecutableOptions options;
  options.entry = entry;
  options.threads = threads;
  options.mayTransformFloats = purpose == Purpose::Statistics;
  options.runsBriefly = purpose == Purpose::FewRuns;
  options.symbols = {
      {kObserveSymbol.str(), reinterpret_cast<void *>(callWatcher)}};
  options.userData = &watchers;
  HeldWarnings givenWhenRun(module->getContext());
  auto compiled = Executable::compile(std::move(module), options);
  if (failed(compiled))
    return failure();
  executable = std::move(*compiled);
  return success();
}

LogicalResult watchRuns(ModuleOp module, ArrayRef<Watch> watches,
                        const Sampling &sampling, std::string *entry) {
  FailureOr<func::FuncOp> function =
      findSampledFunction(module, sampling.entry);
  if (failed(function))
    return failure();
  if (entry)
    *entry = function->getName();
  IRMapping mapping;
  OwningOpRef<ModuleOp> copy(cast<ModuleOp>(module->clone(mapping)));
  copy->walk([](qkernel::ObserveOp op) { op.erase(); });
  WatchedProgram program;
  for (const Watch &watch : watches) {
    OpBuilder builder(mapping.lookup(watch.edge->getOwner()));
    program.watch(builder, mapping.lookup(watch.edge->get()), watch.watcher,
                  watch.layout);
  }
  if (failed(program.compile(std::move(copy), function->getName(),
                             sampling.threads,
                             WatchedProgram::Purpose::Statistics)))
    return failure();
  FailureOr<ChosenSamples> samples = ChosenSamples::open(*function, sampling);
  if (failed(samples))
    return failure();
  Progress progress("calibrating", samples->size());
  return samples->forEach([&](const Sample &sample) {
    progress.advance();
    llvm::Expected<SmallVector<HostTensor>> results =
        program.run(sample.tensors);
    if (results && sampling.onResults)
      sampling.onResults(sample, *results);
    return results.takeError();
  });
}

} // namespace mlir::qgraph
