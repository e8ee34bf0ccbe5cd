//===- Watched.cpp - A program that shows its tensors to callbacks --------===//

#include "Watched.h"

#include "Targets/Lowering.h"
#include "qgraph/Dialect/QKernel.h"
#include "qrt/cpu.h"

namespace mlir::qgraph {

static qrt_status callWatcher(qrt_context *context, int64_t site,
                              const qrt_tensor *tensor) {
  if (!context)
    return QRT_INVALID_ARGUMENT;
  auto &watchers = *static_cast<std::vector<WatchedProgram::Watcher> *>(
      qrt_cpu_context_user_data(context));
  auto size = size_t(getNumElements(ArrayRef(tensor->shape, tensor->rank)));
  watchers[site]({static_cast<const float *>(tensor->data), size});
  return QRT_OK;
}

void WatchedProgram::watch(OpBuilder &builder, Value tensor, Watcher watcher) {
  builder.getContext()->loadDialect<qkernel::QKernelDialect>();
  qkernel::ObserveOp::create(builder, tensor.getLoc(), tensor,
                             uint32_t(watchers.size()));
  watchers.push_back(std::move(watcher));
}

LogicalResult WatchedProgram::compile(OwningOpRef<ModuleOp> module,
                                      StringRef entry, int threads) {
  ExecutableOptions options;
  options.entry = entry;
  options.threads = threads;
  options.symbols = {
      {kObserveSymbol.str(), reinterpret_cast<void *>(callWatcher)}};
  options.userData = &watchers;
  auto compiled = Executable::compile(std::move(module), options);
  if (failed(compiled))
    return failure();
  executable = std::move(*compiled);
  return success();
}

} // namespace mlir::qgraph
