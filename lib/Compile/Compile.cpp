//===- Compile.cpp - A model as a library, a header and weights -----------===//

#include "Compile/Compile.h"
#include "Compile/Header.h"
#include "Compile/Interface.h"
#include "Compile/Linker.h"
#include "Compile/Names.h"
#include "Compile/Variants.h"
#include "Compile/WeightsImage.h"
#include "Execution/Entry.h"
#include "Support/OutputFolder.h"
#include "Support/Tool.h"
#include "Targets/Accelerators.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

/// Whether `folder` has a generated header for `name`. Any other is an error.
static llvm::Expected<bool> holdsModel(StringRef folder, StringRef name) {
  namespace fs = llvm::sys::fs;
  SmallString<128> path = folder;
  llvm::sys::path::append(path, name + ".h");
  fs::file_status status;
  // writeFolder reports a path that cannot be written.
  if (fs::status(path, status, /*follow=*/false) || fs::is_directory(status))
    return false;
  if (fs::is_regular_file(path))
    if (auto text = llvm::MemoryBuffer::getFile(path);
        text && isGeneratedHeader(name, (*text)->getBuffer()))
      return true;
  return llvm::createStringError("will not replace '" + path +
                                 "', which lacks quant-compile's banner; move "
                                 "it, or choose another --name");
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
  llvm::Expected<bool> replacesModel = holdsModel(folder, options.name);
  if (!replacesModel)
    return replacesModel.takeError();

  if (findAccelerator(options.target))
    return llvm::createStringError(
        "a library is for target 'cpu' or 'cuda'; run '" + options.target +
        "' with quant-run");
  FailureOr<Program> program =
      lowerEntry(module, options.target, options.entry);
  if (failed(program))
    return makeReportedError();
  llvm::Expected<Runtime> runtime = findRuntime(program->runsOnGpu());
  if (!runtime)
    return runtime.takeError();
  std::vector<std::vector<char>> copies;
  auto constants = getConstantBytes(module.getLoc(), *program, copies);
  if (failed(constants))
    return makeReportedError();
  WeightsImage weights(*constants);

  Objects objects;
  if (llvm::Error error =
          compileVariants(module, program->name, *cpus).moveInto(objects))
    return error;
  if (llvm::Error error =
          compileInterface(options.name, *program, *cpus, weights.getChecksum())
              .moveInto(objects.emplace_back()))
    return error;
  std::string libraryName =
      "lib" + options.name + (options.isStatic ? ".a" : ".so");
  auto library = (options.isStatic ? linkStatic : linkShared)(
      *linker, *runtime, libraryName, objects,
      getExportedSymbols(options.name, *program));
  if (!library)
    return library.takeError();

  std::string header = writeHeader(options.name, *program);
  // The other kind of library would refuse the new weights.
  std::vector<std::string> stale;
  if (*replacesModel)
    stale.push_back("lib" + options.name + (options.isStatic ? ".so" : ".a"));
  return writeFolder(folder,
                     {{options.name + ".weights", weights.getPieces()},
                      {options.name + ".h", {header}},
                      {libraryName, {(*library)->getBuffer()}}},
                     stale);
}

} // namespace mlir::qgraph
