//===- RecipeFuzzer.cpp - Fuzzing the reader of recipes -------------------===//

#include "Harness.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Parser/Parser.h"
#include "qgraph/Quantizer.h"

using namespace mlir;
using namespace mlir::qgraph;

static constexpr StringLiteral kModel = R"(
func.func @main(%x: tensor<?x2xf32>, %zero: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x2xf32>, tensor<2x2xf32>)
       outs(%zero : tensor<?x2xf32>) -> tensor<?x2xf32> loc("block.fc")
  %z = linalg.add ins(%y, %x : tensor<?x2xf32>, tensor<?x2xf32>)
       outs(%zero : tensor<?x2xf32>) -> tensor<?x2xf32> loc("block.sum")
  return %z : tensor<?x2xf32>
})";

namespace {
struct Compiler {
  Compiler() {
    context
        .loadDialect<QGraphDialect, func::FuncDialect, linalg::LinalgDialect>();
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      check(!diagnostic.str().empty(), "a diagnostic has a message");
      if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
        lastError = diagnostic.getLocation();
    });
    model = parseSourceString<ModuleOp>(kModel, &context);
    check(bool(model), "the model parses");
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> model;
  LocationAttr lastError;
};
} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // A context never frees a location or a string, so it is replaced in time.
  constexpr uint64_t kRunsPerContext = 10'000;
  static std::optional<Compiler> compiler;
  static uint64_t runs = 0;
  if (runs++ % kRunsPerContext == 0)
    compiler.emplace();
  compiler->lastError = nullptr;

  Quantizer quantizer;
  if (failed(quantizer.loadRecipe(
          &compiler->context,
          writeInput(llvm::toStringRef(ArrayRef(data, size)))))) {
    check(isa_and_present<FileLineColLoc>(compiler->lastError),
          "a refusal has a located error");
    return 0;
  }
  check(!compiler->lastError, "an accepted recipe has no error");
  OwningOpRef<ModuleOp> module = compiler->model->clone();
  bool isValid = succeeded(quantizer.annotate(*module)) &&
                 succeeded(quantizer.validate(*module));
  check(isValid == !compiler->lastError, "a failure has an error");
  return 0;
}
