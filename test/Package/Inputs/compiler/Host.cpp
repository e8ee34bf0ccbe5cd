//===- Host.cpp - A compiler that embeds QGraph ---------------------------===//

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Registration.h"
#include "qgraph/Target.h"

using namespace mlir;

#if QGRAPH_VERSION_MAJOR != 0 || QGRAPH_VERSION_MINOR != 1
#error "This host is written for QGraph 0.1"
#endif

namespace {
/// A subclass links only if both sides agree on type information.
struct HostTarget : qgraph::Target {
  std::optional<std::string> whyRejected(Operation *) const override {
    return std::nullopt;
  }
  LogicalResult lower(ModuleOp module, PipelineRunner) const override {
    module.setName("lowered_by_host");
    return success();
  }
};
} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
#ifdef HOST_HAS_JIT
  qgraph::registerQGraph(registry);
  qgraph::registerQGraphPasses();
#else
  qgraph::registerQGraphWithoutJit(registry);
  qgraph::registerQGraphPassesWithoutJit();
#endif
  registry.addExtension(+[](MLIRContext *, qgraph::QGraphDialect *dialect) {
    cantFail(dialect->getRegistry<qgraph::TargetRegistry>().add(
        "host", std::make_unique<HostTarget>()));
  });
  return asMainReturnCode(MlirOptMain(argc, argv, "host", registry));
}
