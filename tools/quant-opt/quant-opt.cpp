//===- quant-opt.cpp - mlir-opt with QGraph's dialects and passes ---------===//

#include "Support/DiagnosticPrinter.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "Support/Tool.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qgraph/Registration.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace mlir::qgraph;

namespace {
/// MlirOptMain makes the context and its diagnostic handler itself. The first
/// chance to replace that handler is when the parser loads a dialect, which
/// applies every extension that names none.
class OnDialectLoad : public DialectExtensionBase {
public:
  explicit OnDialectLoad(std::function<void(MLIRContext &)> callback)
      : DialectExtensionBase({}), callback(std::move(callback)) {}

  void apply(MLIRContext *context,
             MutableArrayRef<Dialect *> dialects) const override {
    // The builtin dialect is loaded before that handler exists.
    if (!llvm::all_of(dialects, llvm::IsaPred<BuiltinDialect>))
      callback(*context);
  }

  std::unique_ptr<DialectExtensionBase> clone() const override {
    return std::make_unique<OnDialectLoad>(*this);
  }

private:
  std::function<void(MLIRContext &)> callback;
};
} // namespace

/// Whether `--mlir-diagnostic-verbosity-level` lets a diagnostic through.
static bool isShown(const MlirOptMainConfig &config,
                    const Diagnostic &diagnostic) {
  VerbosityLevel level = config.getDiagnosticVerbosityLevel();
  if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
    return level != VerbosityLevel::ErrorsOnly;
  if (diagnostic.getSeverity() == DiagnosticSeverity::Remark)
    return level == VerbosityLevel::ErrorsWarningsAndRemarks;
  return true;
}

static LogicalResult optimize(const ModelSource &source, raw_ostream &os,
                              DialectRegistry &registry,
                              const MlirOptMainConfig &config) {
  DiagnosticPrinter printer(source);
  bool isAttached = false;
  auto attachOnce = [&](MLIRContext &context) {
    if (!std::exchange(isAttached, true))
      printer.attach(context, [&](Diagnostic &diagnostic) {
        // Upstream has printed which value, and then reports nothing.
        if (diagnostic.str().empty())
          diagnostic << "invalid value of a pass option";
        return isShown(config, diagnostic);
      });
  };
  // The modes for tests keep upstream's handlers.
  if (!config.shouldVerifyDiagnostics() && config.inputSplitMarker().empty())
    registry.addExtension(TypeID::get<OnDialectLoad>(),
                          std::make_unique<OnDialectLoad>(attachOnce));
  return MlirOptMain(os, source.getBuffer(), registry, config);
}

/// The passes claim their own files.
static llvm::Error claimToolFiles(const std::string &input,
                                  const std::string &output,
                                  const MlirOptMainConfig &config) {
  // The result may replace the model, which its claim then protects.
  bool isInPlace =
      llvm::sys::fs::equivalent(input == "-" ? "/dev/stdin" : input, output);
  const tracing::DebugConfig &debug = config.getDebugConfig();
  return claimFiles(
      {reading("the model", {isInPlace ? "" : input}),
       reading("the dialects", {config.getIrdlFile().str()}),
       writing("-o", {output}),
       writing("--mlir-generate-reproducer",
               {config.getReproducerFilename().str()}),
       writing("--remarks-output-file", {config.getRemarksOutputFile()}),
       writing("--log-actions-to", {debug.getLogActionsTo().str()}),
       writing("--profile-actions-to", {debug.getProfileActionsTo().str()})});
}

static llvm::Error run(int argc, char **argv) {
  registerAllPasses();
  registerQGraphPasses();
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllGPUToLLVMIRTranslations(registry);
  registerQGraph(registry);

  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "QGraph quantizer and MLIR optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  // These print a list, and touch neither input nor output.
  if (config.shouldShowDialects() || config.shouldListPasses()) {
    if (failed(MlirOptMain(llvm::nulls(), llvm::MemoryBuffer::getMemBuffer(""),
                           registry, config)))
      return makeReportedError();
    return llvm::Error::success();
  }

  if (llvm::Error error = claimToolFiles(inputPath, outputPath, config))
    return error;
  if (inputPath == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "(reading from standard input; Ctrl-D ends it)\n";
  llvm::Expected<ModelSource> source = ModelSource::load(inputPath);
  if (!source)
    return source.takeError();
  llvm::Expected<std::unique_ptr<OutputFile>> output =
      OutputFile::open(outputPath);
  if (!output)
    return output.takeError();
  if (failed(optimize(*source, (*output)->os(), registry, config)))
    return makeReportedError();
  if (llvm::Error error = flushStandardOutput())
    return error;
  return (*output)->commit();
}

int main(int argc, char **argv) {
  return runTool(argc, argv, "quant-opt", [&] { return run(argc, argv); });
}
