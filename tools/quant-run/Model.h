//===- Model.h - A model file, compiled and ready to run --------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_MODEL_H
#define QGRAPH_TOOLS_QUANT_RUN_MODEL_H

#include "../ModelContext.h"
#include "Evaluate/CompiledModel.h"

namespace mlir::qgraph {

class Model {
public:
  static llvm::Expected<std::unique_ptr<Model>>
  load(StringRef path, ExecutableOptions options,
       CompiledModel::Reading reading);

  const ModelSource &getSource() const { return source; }
  CompiledModel &getCompiled() { return compiled; }

private:
  explicit Model(ModelSource file) : source(std::move(file)), own(source) {}

  // Each of these refers to those before it.
  ModelSource source;
  ModelContext own;
  CompiledModel compiled;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_MODEL_H
