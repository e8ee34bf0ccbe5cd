//===- Fixture.h - A context that records its diagnostics -------*- C++ -*-===//

#ifndef QGRAPH_TEST_UNIT_COMPILER_FIXTURE_H
#define QGRAPH_TEST_UNIT_COMPILER_FIXTURE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Registration.h"

namespace mlir::qgraph {

struct Compiler {
  explicit Compiler(DialectRegistry registry = DialectRegistry()) {
    registerQGraph(registry);
    context.appendDialectRegistry(registry);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      messages += diagnostic.str() + "\n";
    });
  }

  OwningOpRef<ModuleOp> parse(StringRef text) {
    return parseSourceString<ModuleOp>(text, &context);
  }

  bool run(ModuleOp module, std::unique_ptr<Pass> pass) {
    PassManager passes(&context);
    passes.addPass(std::move(pass));
    return succeeded(passes.run(module));
  }

  MLIRContext context;
  std::string messages;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TEST_UNIT_COMPILER_FIXTURE_H
