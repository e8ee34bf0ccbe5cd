//===- Model.cpp - A model file, compiled and ready to run ----------------===//

#include "Model.h"

#include "Support/Tool.h"
#include "mlir/InitAllDialects.h"
#include "mlir/Parser/Parser.h"
#include "qgraph/Registration.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::qgraph {

static std::vector<std::string> nameResults(ArrayRef<TensorSignature> results) {
  std::vector<std::string> names;
  llvm::StringSet<> used;
  for (auto [index, result] : llvm::enumerate(results)) {
    std::string name =
        result.name.empty() ? "output" + std::to_string(index) : result.name;
    while (!used.insert(name).second)
      name += "_" + std::to_string(index);
    names.push_back(std::move(name));
  }
  return names;
}

Model::Model(StringRef path, ModelSource source)
    : path(path), source(std::move(source)), printer(this->source) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerQGraph(registry);
  context.appendDialectRegistry(registry);
  printer.attach(context);
}

LogicalResult Model::compile(const ExecutableOptions &options) {
  // With shared ownership, the reader of bytecode uses weights in place.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(source.getBuffer(), SMLoc());
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  if (!module)
    return failure();
  FailureOr<std::unique_ptr<Executable>> compiled =
      Executable::compile(std::move(module), options);
  if (failed(compiled))
    return failure();
  executable = std::move(*compiled);
  resultNames = nameResults(executable->getOutputs());
  return success();
}

llvm::Expected<std::unique_ptr<Model>>
Model::load(StringRef path, const ExecutableOptions &options) {
  llvm::Expected<ModelSource> source = ModelSource::load(path);
  if (!source)
    return source.takeError();
  std::unique_ptr<Model> model(new Model(path, std::move(*source)));
  if (failed(model->compile(options)))
    return makeReportedError();
  return model;
}

llvm::Expected<SmallVector<HostTensor>> Model::run(const Sample &sample) {
  llvm::Expected<SmallVector<HostTensor>> results =
      executable->run(sample.tensors);
  if (!results)
    return llvm::createStringError("'" + path + "' failed on " +
                                   sample.description + ": " +
                                   toString(results.takeError()));
  return results;
}

} // namespace mlir::qgraph
