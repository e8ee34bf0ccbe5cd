//===- Compile.cpp - A model as a library, a header and weights -----------===//

#include "Compile/Compile.h"
#include "Compile/Cpu.h"
#include "Compile/Library.h"
#include "Compile/Linker.h"
#include "Compile/WeightsImage.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Execution/Entry.h"
#include "Formats/Tensors/TensorFile.h"
#include "Runtime/Deploy/WeightsFormat.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "Support/OutputFolder.h"
#include "Support/Tool.h"
#include "qgraph/Target.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

/// Whether `folder` has the file, and `isOurs` knows its contents. Any other
/// file of that name is an error.
static llvm::Expected<bool> holdsOwnFile(StringRef folder, StringRef name,
                                         StringRef mark,
                                         function_ref<bool(StringRef)> isOurs) {
  namespace fs = llvm::sys::fs;
  std::string path = joinPath(folder, name);
  std::string resolved = joinPath(resolveOutputPath(folder), name);
  fs::file_status status;
  // writeFolder reports a path that cannot be written.
  if (fs::status(resolved, status, /*follow=*/false) ||
      fs::is_directory(status))
    return false;
  if (fs::is_regular_file(resolved))
    if (auto file = llvm::MemoryBuffer::getFile(
            resolved, /*IsText=*/false, /*RequiresNullTerminator=*/false);
        file && isOurs((*file)->getBuffer()))
      return true;
  return llvm::createStringError("will not replace '" + path +
                                 "', which lacks quant-compile's " + mark +
                                 "; move it, or choose another --name");
}

/// Whether `folder` has the header of an earlier run. Without that, a file in
/// the way must show by itself that it is from one.
static llvm::Expected<bool> holdsModel(StringRef folder, StringRef name,
                                       StringRef libraryName) {
  llvm::Expected<bool> hasHeader =
      holdsOwnFile(folder, (name + ".h").str(), "banner", [&](StringRef text) {
        return isGeneratedHeader(name, text);
      });
  if (!hasHeader || *hasHeader)
    return hasHeader;
  const auto &magic = qrt::deploy::kWeightsMagic;
  llvm::Expected<bool> hasWeights = holdsOwnFile(
      folder, (name + ".weights").str(), "signature", [&](StringRef bytes) {
        return bytes.starts_with({magic.data(), magic.size()});
      });
  if (!hasWeights)
    return hasWeights;
  if (llvm::Error error =
          holdsOwnFile(folder, libraryName, "header and weights beside it",
                       [&](StringRef) { return *hasWeights; })
              .takeError())
    return error;
  return false;
}

static LogicalResult checkWeightsAreBound(ModuleOp module, StringRef entry) {
  if (module->hasAttr(kProgramsAttr))
    return success();
  FailureOr<func::FuncOp> function = findEntry(module, entry);
  if (failed(function))
    return failure();
  SmallVector<BlockArgument> weights = findWeightArguments(*function);
  if (weights.empty())
    return success();
  InFlightDiagnostic error = emitError(function->getLoc());
  error << "the weight " << quote(getArgumentName(weights.front()));
  if (weights.size() > 1)
    error << " (and " << weights.size() - 1 << " more)";
  return error << " has no values: bind a checkpoint with quant-opt "
                  "--quant-bind-weights, or pass --weights-as-inputs for a "
                  "library that takes it with each run";
}

namespace {
/// What the library's files are made of.
struct LibraryParts {
  Library library;
  Runtime runtime;
  Objects objects;
  SmallVector<ArrayRef<char>> constants;
  /// The bytes of the constants that the IR does not store as they are read.
  std::vector<std::vector<char>> copies;
};
} // namespace

static llvm::Error addFunction(LibraryParts &parts, ModuleOp source,
                               StringRef entry, std::string prefix,
                               const CompileOptions &options,
                               ArrayRef<Cpu> cpus) {
  if (!options.takesWeights && failed(checkWeightsAreBound(source, entry)))
    return makeReportedError();
  OwningOpRef<ModuleOp> module = source.clone();
  FailureOr<Program> program = lowerEntry(*module, options.target, entry);
  if (failed(program))
    return makeReportedError();
  // All functions have one target, so the first one finds the runtime for all.
  if (parts.library.functions.empty())
    if (llvm::Error error = findRuntime(*program).moveInto(parts.runtime))
      return error;
  auto constants = getConstantBytes(source.getLoc(), *program, parts.copies);
  if (failed(constants))
    return makeReportedError();
  llvm::append_range(parts.constants, *constants);
  std::vector<LibraryFunction> &functions = parts.library.functions;
  llvm::Expected<Objects> objects =
      compileVariants(*module, program->name, functions.size(), cpus);
  if (!objects)
    return objects.takeError();
  llvm::move(*objects, std::back_inserter(parts.objects));
  functions.push_back({std::move(prefix), std::move(*program)});
  return llvm::Error::success();
}

static llvm::Expected<LibraryParts>
compileFunctions(ModuleOp module, const CompileOptions &options,
                 ArrayRef<Cpu> cpus) {
  std::vector<std::string> entries =
      options.entries.empty() ? findDefaultEntries(module) : options.entries;
  LibraryParts parts;
  parts.library.name = options.name;
  for (auto [entry, identifier] :
       llvm::zip_equal(entries, getIdentifiers(entries))) {
    if (llvm::count(entries, entry) > 1)
      return llvm::createStringError("--entry names '" + entry + "' twice");
    std::string prefix =
        entries.size() == 1 ? options.name : options.name + "_" + identifier;
    if (llvm::Error error =
            addFunction(parts, module, entry, prefix, options, cpus))
      return error;
  }
  return parts;
}

llvm::Error compileModel(ModuleOp module, const CompileOptions &options,
                         StringRef folder) {
  if (llvm::Error error = checkModelName(options.name))
    return error;
  llvm::Expected<std::vector<Cpu>> cpus = resolveCpus(options.cpu);
  if (!cpus)
    return cpus.takeError();
  llvm::Expected<std::string> linker = findLinker(options.linker);
  if (!linker)
    return linker.takeError();
  std::string libraryName =
      "lib" + options.name + (options.isStatic ? ".a" : ".so");
  llvm::Expected<bool> replacesModel =
      holdsModel(folder, options.name, libraryName);
  if (!replacesModel)
    return replacesModel.takeError();
  // The other kind of library would refuse the new weights.
  std::vector<std::string> stale;
  if (*replacesModel)
    stale.push_back("lib" + options.name + (options.isStatic ? ".so" : ".a"));
  std::vector<std::string> outputs = stale;
  outputs.insert(outputs.end(),
                 {options.name + ".weights", options.name + ".h", libraryName});
  for (std::string &output : outputs)
    output = joinPath(folder, output);
  if (llvm::Error error = claimFiles(
          {reading("the linker", {*linker}), writing("-o", outputs)}))
    return error;

  if (getRegistry<TargetRegistry>(module.getContext())
          .getRuntimeKind(options.target) == RuntimeKind::Accelerator)
    return llvm::createStringError(
        "a library is for target 'cpu' or 'cuda'; run '" + options.target +
        "' with quant-run");
  llvm::Expected<LibraryParts> parts = compileFunctions(module, options, *cpus);
  if (!parts)
    return parts.takeError();
  const Library &library = parts->library;
  WeightsImage weights(parts->constants);
  if (llvm::Error error =
          compileInterface(library, *cpus, weights.getChecksum())
              .moveInto(parts->objects.emplace_back()))
    return error;
  auto binary = (options.isStatic ? linkStatic : linkShared)(
      *linker, parts->runtime, libraryName, parts->objects,
      getExportedSymbols(library));
  if (!binary)
    return binary.takeError();

  std::string header = writeHeader(library);
  return writeFolder(folder,
                     {{options.name + ".weights", weights.getPieces()},
                      {options.name + ".h", {header}},
                      {libraryName, {(*binary)->getBuffer()}}},
                     stale);
}

} // namespace mlir::qgraph
