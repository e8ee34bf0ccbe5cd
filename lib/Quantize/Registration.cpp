//===- Registration.cpp - Adding the passes that run a model too ----------===//

#include "qgraph/Registration.h"
#include "Execution/Codegen.h"
#include "qgraph/Passes.h"

namespace mlir::qgraph {

#define GEN_PASS_REGISTRATION
#include "qgraph/Passes.h.inc"

void registerQGraph(DialectRegistry &registry) {
  registerQGraphWithoutJit(registry);
  registerJitTranslations(registry);
}

void registerQGraphPasses() {
  registerQGraphPassesWithoutJit();
  registerQGraphStagePasses();
}

} // namespace mlir::qgraph
