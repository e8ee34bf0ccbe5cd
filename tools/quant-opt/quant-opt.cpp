//===- quant-opt.cpp - mlir-opt with QGraph's dialects and passes ---------===//

#include "Dialect/QGraph/FormatVersion.h"
#include "Support/DiagnosticPrinter.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "Support/Tool.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qgraph/Passes.h"
#include "qgraph/Registration.h"
#include "llvm/Support/Debug.h"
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

/// MlirOptMain prints with the flags of the command line. This turns on the one
/// for names once the pass `naming` has put them into the locations.
struct PrintNamesAfter : PassInstrumentation {
  PrintNamesAfter(Pass *naming, llvm::cl::opt<bool> &flag)
      : naming(naming), flag(flag) {}

  void runAfterPass(Pass *pass, Operation *op) override {
    if (pass == naming && isBeforeLowering(op))
      flag = true;
  }

  Pass *naming;
  llvm::cl::opt<bool> &flag;
};
} // namespace

static llvm::cl::opt<bool> &getPrinterFlag(StringRef name) {
  return *static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions().lookup(name));
}

/// Ends the pipeline with --quant-name-values.
static void addNaming(MlirOptMainConfig &config) {
  llvm::cl::opt<bool> &flag = getPrinterFlag("mlir-use-nameloc-as-prefix");
  // Output that holds the locations needs the true ones.
  bool keepsLocations = config.shouldEmitBytecode() ||
                        getPrinterFlag("mlir-print-debuginfo") ||
                        (flag.getNumOccurrences() != 0 && !flag);
  config.setPassPipelineSetupFn(
      [=, &flag, given = bool(flag)](PassManager &passes) {
        if (failed(config.setupPassPipeline(passes)))
          return failure();
        // Each part of a split file has a pipeline of its own.
        flag = given;
        std::unique_ptr<Pass> naming = createQuantNameValues({keepsLocations});
        if (!keepsLocations)
          passes.addInstrumentation(
              std::make_unique<PrintNamesAfter>(naming.get(), flag));
        passes.addPass(std::move(naming));
        return success();
      });
}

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

/// An LLVM without assertions has no --debug-only, but its library can still
/// print the debug output of a QGraph that is built with them.
static void addDebugOption() {
#ifndef NDEBUG
  if (llvm::cl::getRegisteredOptions().contains("debug-only"))
    return;
  static llvm::cl::opt<std::string> option(
      "debug-only", llvm::cl::desc("Print the debug output of this pass"),
      llvm::cl::callback([](const std::string &type) {
        llvm::DebugFlag = true;
        llvm::setCurrentDebugType(type.c_str());
      }));
#endif
}

static llvm::Error run(int argc, char **argv) {
  addDebugOption();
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

  addNaming(config);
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
