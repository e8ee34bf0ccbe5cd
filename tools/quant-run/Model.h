//===- Model.h - A model file, compiled and ready to run --------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_MODEL_H
#define QGRAPH_TOOLS_QUANT_RUN_MODEL_H

#include "../ModelContext.h"
#include "Evaluate/CompiledModel.h"

namespace mlir::qgraph {

struct Model {
  explicit Model(ModelSource file) : source(std::move(file)), own(source) {}

  // Each of these refers to those before it.
  ModelSource source;
  ModelContext own;
  CompiledModel compiled;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_MODEL_H
