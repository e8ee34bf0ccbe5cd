//===- Model.cpp - A model file, compiled and ready to run ----------------===//

#include "Model.h"

#include "Support/Paging.h"
#include "Support/Tool.h"
#include "mlir/InitAllDialects.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Registration.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace mlir::qgraph {

ModelContext::ModelContext(const ModelSource &source) : printer(source) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerQGraph(registry);
  context.appendDialectRegistry(registry);
  printer.attach(context);
}

llvm::Expected<std::unique_ptr<Model>>
Model::load(StringRef path, ExecutableOptions options,
            CompiledModel::Reading reading) {
  llvm::Expected<ModelSource> source = ModelSource::load(path);
  if (!source)
    return source.takeError();
  std::unique_ptr<Model> model(new Model(std::move(*source)));
  getRegistry<Paging>(&model->own.context).afterLayer = [file =
                                                             &model->source] {
    file->releasePages();
#ifdef __GLIBC__
    // A repacked layer is too large for the hole that its source leaves.
    malloc_trim(0);
#endif
  };
  OwningOpRef<ModuleOp> module = model->source.parse(model->own.context);
  if (!module)
    return makeReportedError();
  FailureOr<CompiledModel> compiled =
      CompiledModel::compile(std::move(module), path, options, reading);
  if (failed(compiled))
    return makeReportedError();
  model->compiled = std::move(*compiled);
  return model;
}

} // namespace mlir::qgraph
