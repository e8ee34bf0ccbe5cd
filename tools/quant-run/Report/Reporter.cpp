//===- Reporter.cpp - The sink behind --report ----------------------------===//

#include "Reporter.h"
#include "../Benchmark.h"
#include "LayerErrors.h"
#include "LayerTimes.h"
#include "Simplify/Simplify.h"

#include "Algorithms/Rescaling.h"
#include "Dialect/Common.h"
#include "Support/OutputFile.h"
#include "Support/Tool.h"
#include "mlir/InitAllDialects.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Passes.h"
#include "qgraph/Registration.h"
#include "llvm/Support/WithColor.h"

namespace mlir::qgraph {

llvm::Error checkReportPath(StringRef path) {
  if (path.ends_with_insensitive(".html") ||
      path.ends_with_insensitive(".json"))
    return llvm::Error::success();
  return llvm::createStringError(
      "expected --report to end in .html or .json, but got '" + path + "'");
}

static func::FuncOp getEntryOf(const Model &model, ModuleOp module) {
  return module.lookupSymbol<func::FuncOp>(model.getExecutable().getEntry());
}

/// Parses `model` again, and names its layers.
static llvm::Expected<OwningOpRef<ModuleOp>> readLayers(const Model &model,
                                                        MLIRContext &context) {
  OwningOpRef<ModuleOp> module = model.getSource().parse(context);
  if (!module)
    return makeReportedError();
  if (StringRef stage = findLateStage(*module); !stage.empty())
    return llvm::createStringError(
        "--report needs layers, but '" + model.getPath() + "' is already " +
        stage + "; pass the model from before --quant-fuse and --quant-lower");
  dropAnnotations(*module);
  getEntryOf(model, *module).setPublic();
  PassManager passes(&context);
  passes.addPass(createQuantPrepare());
  if (failed(passes.run(*module)))
    return makeReportedError();
  return module;
}

namespace {
class Reporter : public ResultSink {
public:
  Reporter(Model &model, Model &reference, int threads, Report &report)
      : model(model), reference(reference), threads(threads), report(report),
        printer(model.getSource()) {
    DialectRegistry registry;
    registerAllDialects(registry);
    registerQGraph(registry);
    context.appendDialectRegistry(registry);
    printer.attach(context);
    // Loading the models has given the warnings that concern the user.
    context.getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
      return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
    });
  }

  llvm::Error open(StringRef path, bool timesLayers) {
    isHtml = path.ends_with_insensitive(".html");
    if (llvm::Error error = OutputFile::open(path).moveInto(file))
      return error;
    OwningOpRef<ModuleOp> ours, theirs;
    if (llvm::Error error = readLayers(model, context).moveInto(ours))
      return error;
    if (llvm::Error error = readLayers(reference, context).moveInto(theirs))
      return error;
    replayRescalings(*ours, *theirs);
    func::FuncOp function = getEntryOf(model, *ours),
                 twin = getEntryOf(reference, *theirs);
    auto reject = [&](StringRef problem) {
      return llvm::createStringError("cannot report on '" + model.getPath() +
                                     "' against '" + reference.getPath() +
                                     "': " + problem);
    };
    if (function.getArgumentTypes() != twin.getArgumentTypes())
      return reject("their arguments differ in type");
    if (auto uses = SymbolTable::getSymbolUses(twin); uses && !uses->empty())
      return reject("the reference uses a global");
    if (timesLayers)
      untimed = ours->clone();
    if (failed(watchLayerErrors(function, twin, program, report)))
      return reject("they have no layer of the same name, kind and shape; see "
                    "--quant-list-layers");
    if (failed(program.compile(std::move(ours),
                               model.getExecutable().getEntry(), threads)))
      return makeReportedError();
    return llvm::Error::success();
  }

  llvm::Error add(const Sample &sample, ArrayRef<HostTensor>) override {
    if (report.numSamples++ == 0)
      if (llvm::Error error = measureSpeed(sample))
        return error;
    if (llvm::Error error = program.run(sample.tensors).takeError())
      return llvm::createStringError("the report failed on " +
                                     sample.description + ": " +
                                     toString(std::move(error)));
    return llvm::Error::success();
  }

  llvm::Error finish() override {
    report.device = model.getExecutable().describeDevice();
    // A warning of the comparison is printed already, and rules out advice.
    if (report.warning.empty()) {
      advise(report);
      if (!report.warning.empty())
        llvm::WithColor::warning(llvm::errs(), "quant-run")
            << report.warning << "\n";
    }
    (isHtml ? writeHtmlReport : writeJsonReport)(file->os(), report);
    return file->close();
  }

  llvm::Error commit() override { return file->commit(); }

private:
  llvm::Error measureSpeed(const Sample &sample) {
    auto medians = timeBriefly({&model, &reference}, sample);
    if (!medians)
      return medians.takeError();
    auto describe = [](const Model &timed, double median) {
      return ReportedModel{timed.getPath().str(),
                           timed.getExecutable().getWeightBytes(), median};
    };
    report.model = describe(model, medians->front());
    report.reference = describe(reference, medians->back());
    if (!untimed)
      return llvm::Error::success();
    return timeLayers(std::move(untimed), model.getExecutable().getEntry(),
                      threads, sample.tensors, report);
  }

  Model &model, &reference;
  int threads;
  Report &report;
  bool isHtml = false;
  std::unique_ptr<OutputFile> file;
  // Each of these refers to those before it.
  DiagnosticPrinter printer;
  MLIRContext context;
  OwningOpRef<ModuleOp> untimed;
  WatchedProgram program;
};
} // namespace

llvm::Expected<std::unique_ptr<ResultSink>>
createReporter(StringRef path, Model &model, Model &reference, StringRef target,
               int threads, Report &report) {
  auto reporter = std::make_unique<Reporter>(model, reference, threads, report);
  if (llvm::Error error =
          reporter->open(path, target.equals_insensitive("cpu")))
    return error;
  return reporter;
}

} // namespace mlir::qgraph
