//===- quant-compile.cpp - Compile a model ahead of time ------------------===//

#include "../ModelContext.h"
#include "Compile/Compile.h"
#include "Support/FileClaims.h"
#include "Support/Tool.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace mlir::qgraph;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"quant-compile options"};
  cl::opt<std::string> model{cl::Positional, cl::Required, cl::desc("<model>"),
                             cl::cat(category)};
  cl::opt<std::string> output{
      "o", cl::desc("Folder for the library, the header and the weights"),
      cl::value_desc("folder"), cl::cat(category)};
  cl::opt<std::string> name{
      "name",
      cl::desc("Prefix of the symbols and files (default: the model's stem)"),
      cl::value_desc("name"), cl::cat(category)};
  cl::list<std::string> entries{
      "entry",
      cl::desc("A function to compile (default: main, else every public one)"),
      cl::value_desc("name"), cl::cat(category)};
  cl::opt<std::string> target{"target", cl::desc("cpu (default) or cuda"),
                              cl::init("cpu"), cl::value_desc("name"),
                              cl::cat(category)};
  cl::opt<std::string> cpu{
      "cpu", cl::desc("portable (default), native, or a name such as znver4"),
      cl::init("portable"), cl::value_desc("name"), cl::cat(category)};
  cl::opt<bool> isStatic{"static",
                         cl::desc("Write a static library, not a shared one"),
                         cl::cat(category)};
  cl::opt<std::string> linker{
      "linker", cl::desc("C compiler that links (default: cc, gcc or clang)"),
      cl::value_desc("program"), cl::cat(category)};
  cl::opt<bool> takesWeights{
      "weights-as-inputs",
      cl::desc("Let the library take the weights that are not bound"),
      cl::cat(category)};
};
} // namespace

static llvm::Error run(int argc, char **argv) {
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles a model to a library, a C header and weights\n");
  if (options.output.empty() || options.output == "-")
    return llvm::createStringError("-o needs a folder");
  if (llvm::Error error = claimFiles(reading("the model", {options.model})))
    return error;

  llvm::Expected<ModelSource> source = ModelSource::load(options.model);
  if (!source)
    return source.takeError();
  ModelContext own(*source);
  OwningOpRef<ModuleOp> module = source->parse(own.context);
  if (!module)
    return makeReportedError();

  std::string name = options.name.getNumOccurrences() > 0
                         ? options.name
                         : getDefaultModelName(options.model);
  return compileModel(*module,
                      {name, options.entries, options.cpu, options.linker,
                       options.isStatic, options.target, options.takesWeights},
                      options.output);
}

int main(int argc, char **argv) {
  return runTool(argc, argv, "quant-compile", [&] { return run(argc, argv); });
}
