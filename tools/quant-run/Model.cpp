//===- Model.cpp - A model file, compiled and ready to run ----------------===//

#include "Model.h"

#include "Support/Tool.h"

namespace mlir::qgraph {

llvm::Expected<std::unique_ptr<Model>>
Model::load(StringRef path, ExecutableOptions options,
            CompiledModel::Reading reading) {
  llvm::Expected<ModelSource> source = ModelSource::load(path);
  if (!source)
    return source.takeError();
  std::unique_ptr<Model> model(new Model(std::move(*source)));
  options.source = &model->source;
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
