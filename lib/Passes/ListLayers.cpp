//===- ListLayers.cpp - Printing the layers of a model --------------------===//

#include "Dialect/Common.h"
#include "Prepare/Prepare.h"
#include "Support/PassDetail.h"
#include "qgraph/Layer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTLISTLAYERS
#include "qgraph/Passes.h.inc"

namespace {
struct Row {
  std::string name, kind, shapes;
};
} // namespace

static Row makeRow(StringRef name, StringRef kind, ValueRange operands,
                   ValueRange results) {
  Row row{escapeControls(name), kind.str(), ""};
  llvm::raw_string_ostream os(row.shapes);
  llvm::interleaveComma(operands.getTypes(), os);
  llvm::interleaveComma(results.getTypes(), os << " -> ");
  return row;
}

static std::vector<Row> collectRows(ModuleOp module) {
  std::vector<Layer> layers = findLayers(module);
  DenseMap<Operation *, const Layer *> layerAt;
  for (const Layer &layer : layers)
    layerAt[layer.anchor] = &layer;
  std::vector<Row> rows;
  module.walk([&](Operation *op) {
    if (const Layer *layer = layerAt.lookup(op)) {
      SmallVector<Value> operands;
      for (const LayerOperand &operand : layer->operands)
        if (operand.role != OperandRole::Bias)
          operands.push_back(operand.get());
      rows.push_back(
          makeRow(layer->name, layer->kind, operands, layer->getResults()));
    } else if (isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect())) {
      if (auto name = op->getAttrOfType<StringAttr>("layer"))
        rows.push_back(makeRow(name, op->getName().stripDialect(),
                               op->getOperands().take_front(2),
                               op->getResult(0)));
    }
  });
  return rows;
}

static LogicalResult printLayers(ModuleOp module) {
  std::vector<Row> rows = collectRows(module);
  size_t nameWidth = 0, kindWidth = 0;
  for (const Row &row : rows) {
    nameWidth = std::max(nameWidth, std::min<size_t>(row.name.size(), 64));
    kindWidth = std::max(kindWidth, row.kind.size());
  }
  for (const Row &row : rows)
    llvm::outs() << llvm::left_justify(row.name, nameWidth) << "  "
                 << llvm::left_justify(row.kind, kindWidth) << "  "
                 << row.shapes << "\n";
  llvm::outs().flush();
  return success();
}

namespace {
struct ListLayersPass : impl::QuantListLayersBase<ListLayersPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantPrepare()->getDependentDialects(registry);
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    auto run = [&](OpPassManager &passes, Operation *op) {
      return runPipeline(passes, op);
    };
    if (failed(readPrepared(getOperation(), run, printLayers)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
