//===- Model.cpp - A model file, compiled and ready to run ----------------===//

#include "Model.h"

#include "Execution/Entry.h"
#include "Support/Paging.h"
#include "Support/Tool.h"
#include "mlir/InitAllDialects.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Registration.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace mlir::qgraph {

Model::Model(StringRef path, ModelSource source)
    : path(path), source(std::move(source)), printer(this->source) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerQGraph(registry);
  context.appendDialectRegistry(registry);
  printer.attach(context);
  getRegistry<Paging>(&context).afterLayer = [this] {
    this->source.releasePages();
#ifdef __GLIBC__
    // A repacked layer is too large for the hole that its source leaves.
    malloc_trim(0);
#endif
  };
}

LogicalResult Model::compile(const ExecutableOptions &options,
                             Reading reading) {
  OwningOpRef<ModuleOp> module = source.parse(context);
  if (!module)
    return failure();
  meaning = readMeaning(*module, options.entry, reading);
  FailureOr<std::unique_ptr<Executable>> compiled =
      Executable::compile(std::move(module), options);
  if (failed(compiled))
    return failure();
  executable = std::move(*compiled);
  resultNames = getDistinctNames(executable->getOutputs(), "output");
  return success();
}

llvm::Expected<std::unique_ptr<Model>>
Model::load(StringRef path, const ExecutableOptions &options, Reading reading) {
  llvm::Expected<ModelSource> source = ModelSource::load(path);
  if (!source)
    return source.takeError();
  std::unique_ptr<Model> model(new Model(path, std::move(*source)));
  if (failed(model->compile(options, reading)))
    return makeReportedError();
  return model;
}

llvm::Expected<SmallVector<HostTensor>> Model::run(const Sample &sample) {
  llvm::Expected<SmallVector<HostTensor>> results =
      executable->run(sample.tensors);
  if (!results)
    return llvm::createStringError("'" + path + "' failed on " +
                                   sample.description + ": " +
                                   toString(results.takeError()));
  return results;
}

} // namespace mlir::qgraph
