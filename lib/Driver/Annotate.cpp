//===- Annotate.cpp - Stage 1: marking the edges to quantize --------------===//

#include "Targets/Targets.h"
#include "Transforms/PassDetail.h"
#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTANNOTATE
#include "qgraph/Passes.h.inc"

namespace {
struct AnnotatePass : impl::QuantAnnotateBase<AnnotatePass> {
  using QuantAnnotateBase::QuantAnnotateBase;

  void runOnOperation() override {
    Quantizer quantizer;
    SchemeOptions options;
    options.perChannel = perChannel;
    options.observer = observer;
    options.qat = qat;
    options.groupSize = groupSize;
    quantizer.setScheme(scheme).setOptions(options);
    const Target *judge = nullptr;
    if (!target.empty()) {
      judge = findJudge(getOperation(), target, fallback);
      if (!judge)
        return signalPassFailure();
      quantizer.setTarget(findTarget(getOperation(), target));
    }
    if ((!recipe.empty() &&
         failed(quantizer.loadRecipe(&getContext(), recipe))) ||
        failed(quantizer.annotate(getOperation())) ||
        failed(quantizer.setTarget(judge).validate(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
