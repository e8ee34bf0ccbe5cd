//===- ObservedRun.cpp - Running samples through an observed model --------===//

#include "Calibrate/ObservedRun.h"
#include "Execution/Executable.h"
#include "Formats/Samples.h"
#include "Support/Progress.h"
#include "Targets/Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// Whether a dynamic leading axis can count samples. It cannot if it is the
/// only dynamic axis and the model reduces along it, as along a sequence.
static bool hasDynamicBatch(ModuleOp module, const Executable &model) {
  for (const TensorSignature &input : model.getInputs())
    if (!input.shape.empty() &&
        llvm::is_contained(ArrayRef(input.shape).drop_front(), -1))
      return true;
  WalkResult result = module.walk([](linalg::LinalgOp op) {
    for (auto [extent, iterator] :
         llvm::zip_equal(op.getStaticLoopRanges(), op.getIteratorTypesArray()))
      if (ShapedType::isDynamic(extent) &&
          iterator == utils::IteratorType::reduction)
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return !result.wasInterrupted();
}

static llvm::Error runSamples(ModuleOp module, Executable &model,
                              StringRef path) {
  auto samples = SampleReader::open(path, model.getInputs(),
                                    hasDynamicBatch(module, model));
  if (!samples)
    return samples.takeError();
  Progress progress("calibrating", (*samples)->size());
  for (size_t index : llvm::seq((*samples)->size())) {
    llvm::Expected<Sample> sample = (*samples)->read(index);
    if (!sample)
      return sample.takeError();
    if (auto outputs = model.run(sample->tensors); !outputs)
      return llvm::createStringError(sample->description + ": " +
                                     llvm::toString(outputs.takeError()));
    progress.advance();
  }
  return llvm::Error::success();
}

LogicalResult runObserved(ModuleOp module, OwningOpRef<ModuleOp> copy,
                          const Observation &observation, std::string &entry) {
  ExecutableOptions options;
  options.entry = entry;
  options.threads = observation.threads;
  options.symbols = {
      {kObserveSymbol.str(), reinterpret_cast<void *>(observation.observe)}};
  options.userData = observation.userData;
  auto model = Executable::compile(std::move(copy), options);
  if (failed(model))
    return failure();
  entry = (*model)->getEntry();
  if (llvm::Error error = runSamples(module, **model, observation.samples))
    return emitError(observation.loc) << llvm::toString(std::move(error));
  return success();
}

} // namespace mlir::qgraph
