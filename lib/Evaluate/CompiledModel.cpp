//===- CompiledModel.cpp - A model to run, and to compare -----------------===//

#include "Evaluate/CompiledModel.h"
#include "Convert/Convert.h"
#include "Dialect/Common.h"
#include "Execution/Entry.h"
#include "Support/HeldWarnings.h"
#include "qgraph/Dialect/QKernel.h"
namespace mlir::qgraph {

StringRef findLateStage(ModuleOp module) {
  if (module->hasAttr(kProgramsAttr) || module->hasAttr(kExpandedAttr))
    return "lowered";
  bool isFused = containsOp(module, [](Operation *op) {
    return isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect());
  });
  return isFused ? "fused" : "";
}

/// Reads what it can, and gives no error: compiling the model reports those.
void CompiledModel::readSignature(ModuleOp module, StringRef entry) {
  HeldErrors reportedLater(module.getContext());
  FailureOr<func::FuncOp> function = findEntry(module, entry);
  if (failed(function))
    return;
  metrics.adoptStatedKinds(*function);
  for (unsigned result : llvm::seq(function->getNumResults()))
    if (std::optional<Grid> grid =
            readBorderGrid(function->getResultAttr(result, kQuantizedAttr)))
      grids[result] = *grid;
}

FailureOr<CompiledModel> CompiledModel::compile(OwningOpRef<ModuleOp> module,
                                                StringRef name,
                                                ExecutableOptions options,
                                                Reading reading) {
  CompiledModel model;
  model.name = name;
  if (!module->getOperation()->hasAttr(kProgramsAttr))
    model.readSignature(*module, options.entry);
  if (reading == Reading::Graph && findLateStage(*module).empty())
    options.afterPrepare = [&](ModuleOp prepared) {
      model.metrics = OutputMetrics(*findEntry(prepared, /*entry=*/""));
    };
  auto compiled = Executable::compile(std::move(module), options);
  if (failed(compiled))
    return failure();
  model.executable = std::move(*compiled);
  model.resultNames =
      getDistinctNames(model.executable->getOutputs(), "output");
  return model;
}

llvm::Expected<SmallVector<HostTensor>>
CompiledModel::run(const Sample &sample) {
  llvm::Expected<SmallVector<HostTensor>> results =
      executable->run(sample.tensors);
  if (!results)
    return llvm::createStringError("'" + name + "' failed on " +
                                   sample.description + ": " +
                                   toString(results.takeError()));
  return results;
}

HostTensor CompiledModel::getRealValues(size_t result,
                                        const HostTensor &tensor) const {
  auto grid = grids.find(result);
  if (grid == grids.end())
    return tensor;
  auto values =
      std::make_shared<std::vector<float>>(getNumElements(tensor.shape));
  for (auto [index, value] : llvm::enumerate(*values))
    value = grid->second.decode(float(getElement(tensor, int64_t(index))));
  return {QRT_F32, tensor.shape, values->data(), values};
}

} // namespace mlir::qgraph
