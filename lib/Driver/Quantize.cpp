//===- Quantize.cpp - Stages 0 to 3 as one pass ---------------------------===//

#include "Transforms/PassDetail.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTIZE
#include "qgraph/Passes.h.inc"

namespace {
struct QuantizePass : impl::QuantizeBase<QuantizePass> {
  using QuantizeBase::QuantizeBase;

  OpPassManager createStages() const {
    OpPassManager stages(ModuleOp::getOperationName());
    stages.addPass(createQuantPrepare());
    stages.addPass(createQuantAnnotate({scheme, perChannel}));
    stages.addPass(createQuantCalibrate({calibration, entry, threads}));
    stages.addPass(createQuantConvert());
    return stages;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    createStages().getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager stages = createStages();
    if (failed(runPipeline(stages, getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
