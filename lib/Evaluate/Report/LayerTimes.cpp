//===- LayerTimes.cpp - Timing the kernel of each layer -------------------===//
//
// The clock is read around the kernels after fusion, which it would otherwise
// prevent.
//
//===----------------------------------------------------------------------===//

#include "Evaluate/Report/Comparison.h"
#include "Evaluate/Timing.h"
#include "Support/Tool.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Passes.h"

#include <chrono>

namespace mlir::qgraph {

llvm::Error timeLayers(OwningOpRef<ModuleOp> module, StringRef entry,
                       int threads, ArrayRef<HostTensor> inputs,
                       ReportData &report) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kRuns = 7;
  PassManager passes(module->getContext());
  passes.addPass(createQuantFuse());
  if (failed(passes.run(*module)))
    return makeReportedError();

  WatchedProgram program;
  llvm::StringMap<std::vector<double>> times;
  Clock::time_point start;
  size_t run = 0;
  module->walk([&](Operation *op) {
    auto name = op->getAttrOfType<StringAttr>("layer");
    if (!name || !isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect()))
      return;
    std::vector<double> &own = times[name];
    own.resize(kRuns);
    OpBuilder builder(op);
    Value token = arith::ConstantOp::create(
        builder, op->getLoc(),
        DenseElementsAttr::get(RankedTensorType::get(1, builder.getF32Type()),
                               0.0F));
    program.watch(builder, token,
                  [&start](const WatchedTensor &) { start = Clock::now(); });
    builder.setInsertionPointAfter(op);
    program.watch(builder, token, [&own, &start, &run](const WatchedTensor &) {
      own[run] +=
          std::chrono::duration<double, std::milli>(Clock::now() - start)
              .count();
    });
  });
  if (failed(program.compile(std::move(module), entry, threads)))
    return makeReportedError();
  // The median leaves out the first, cold run.
  for (; run < kRuns; ++run)
    if (llvm::Error error = program.run(inputs).takeError())
      return error;
  for (ReportedLayer &layer : report.layers)
    if (auto found = times.find(layer.name); found != times.end())
      layer.milliseconds = findMedian(found->second);
  return llvm::Error::success();
}

} // namespace mlir::qgraph
