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

namespace mlir::qgraph {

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

  FailureOr<Program> program = lowerEntry(module, "cpu", options.entry);
  if (failed(program))
    return makeReportedError();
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
      *linker, libraryName, objects, getExportedSymbols(options.name));
  if (!library)
    return library.takeError();

  std::string header = writeHeader(options.name, *program);
  return writeFolder(folder, {{options.name + ".weights", weights.getPieces()},
                              {options.name + ".h", {header}},
                              {libraryName, {(*library)->getBuffer()}}});
}

} // namespace mlir::qgraph
