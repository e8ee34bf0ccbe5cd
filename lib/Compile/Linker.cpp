//===- Linker.cpp - Objects and the runtime as one library ----------------===//

#include "Compile/Linker.h"
#include "Compile/Library.h"
#include "Execution/DeviceFiles.h"
#include "qrt/qrt.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;
using Contents = std::unique_ptr<llvm::MemoryBuffer>;

llvm::Expected<std::string> findLinker(StringRef requested) {
  SmallVector<StringRef> names = {"cc", "gcc", "clang", "clang-22"};
  if (!requested.empty())
    names = {requested};
  for (StringRef name : names)
    if (llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
        path && fs::can_execute(*path))
      return *path;
  return llvm::createStringError(
      "linking needs a C compiler, but found none of: " +
      llvm::join(names, ", ") + "; install one, or name it with --linker");
}

static llvm::Error checkAbiVersion(llvm::MemoryBufferRef contents) {
  StringRef path = contents.getBufferIdentifier();
  auto archive = llvm::object::Archive::create(contents);
  if (!archive)
    return llvm::createFileError(path, archive.takeError());
  std::string symbol = "qrt_model_abi_" + std::to_string(QRT_ABI_VERSION);
  auto member = (*archive)->findSym(symbol);
  if (!member)
    return llvm::createFileError(path, member.takeError());
  return *member ? llvm::Error::success()
                 : refuseRuntime(path, "it lacks " + symbol);
}

llvm::Expected<Runtime> findRuntime(const Program &program) {
  // Nothing refers to the constructor, which a plugin needs in either form.
  // GNU's OpenMP is on machines without LLVM, and is the one in PyTorch.
  if (!program.runsOnGpu())
    return Runtime{
        llvm::MemoryBuffer::getMemBuffer(getRuntimeArchive(), "",
                                         /*RequiresNullTerminator=*/false),
        {"-Wl,-u,qrt_keep_openmp"},
        {"-l:libgomp.so.1", "-lm", "-ldl", "-lpthread"}};
  std::string path, toolkit;
  if (llvm::Error error =
          findDeviceRuntime(program.runtimeName, "a").moveInto(path))
    return error;
  if (llvm::Error error = findCudaToolkit().moveInto(toolkit))
    return error;
  auto archive = llvm::MemoryBuffer::getFile(path);
  if (!archive)
    return llvm::createFileError(path, archive.getError());
  if (llvm::Error error = checkAbiVersion(**archive))
    return error;
  return Runtime{std::move(*archive),
                 {},
                 {"-L" + toolkit + "/lib64", "-L" + toolkit + "/lib",
                  "-lcudart", "-lcublasLt", "-l:libstdc++.so.6", "-lm"}};
}

namespace {
/// Files in TMPDIR, removed by the destructor or a signal.
class TemporaryFiles {
public:
  ~TemporaryFiles() {
    for (const std::string &path : paths) {
      std::ignore = fs::remove(path);
      llvm::sys::DontRemoveFileOnSignal(path);
    }
  }

  /// Returns the new file's path. A failure shows in `getError`.
  std::string add(StringRef extension, StringRef contents) {
    int descriptor;
    SmallString<128> path;
    if (!error)
      error = fs::createTemporaryFile("qgraph", extension, descriptor, path);
    if (error)
      return "";
    llvm::sys::RemoveFileOnSignal(paths.emplace_back(path));
    llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
    os << contents;
    os.close();
    error = os.error();
    os.clear_error();
    return paths.back();
  }

  std::error_code getError() const { return error; }

private:
  std::vector<std::string> paths;
  std::error_code error;
};
} // namespace

/// Links `objects` and the runtime, with `flags` after them.
static llvm::Expected<Contents>
runLinker(StringRef linker, const Runtime &runtime, TemporaryFiles &files,
          ArrayRef<Contents> objects, ArrayRef<std::string> flags) {
  std::string output = files.add("out", "");
  std::vector<std::string> command = {linker.str(), "-o", output};
  for (const Contents &object : objects)
    command.push_back(files.add("o", object->getBuffer()));
  command.push_back(files.add("a", runtime.archive->getBuffer()));
  llvm::append_range(command, runtime.flags);

  llvm::append_range(command, flags);
  if (std::error_code code = files.getError())
    return llvm::createStringError("cannot write a temporary file in TMPDIR: " +
                                   code.message());

  std::string problem;
  int status = llvm::sys::ExecuteAndWait(
      linker, llvm::to_vector_of<StringRef>(command), std::nullopt, {},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem);
  if (status == 0) {
    auto contents = llvm::MemoryBuffer::getFile(output);
    if (contents && (*contents)->getBufferSize() != 0)
      return std::move(*contents);
    problem = "it wrote no output";
  }
  return llvm::createStringError(
      "linking with '" + linker + "' failed: " +
      (problem.empty() ? "exit status " + std::to_string(status) : problem));
}

llvm::Expected<Contents> linkShared(StringRef linker, const Runtime &runtime,
                                    StringRef fileName,
                                    ArrayRef<Contents> objects,
                                    ArrayRef<std::string> exports) {
  TemporaryFiles files;
  std::string script = files.add(
      "map", "{ global: " + llvm::join(exports, "; ") + "; local: *; };");
  std::vector<std::string> flags = {
      "-shared",
      "-Wl,-soname," + fileName.str(),
      "-Xlinker",
      "--version-script=" + script,
      "-Wl,-z,defs,-z,noexecstack,-z,relro,-z,now",
      "-Wl,--as-needed"};
  llvm::append_range(flags, runtime.libraries);
  return runLinker(linker, runtime, files, objects, flags);
}

/// Makes every other definition local, so that two models' runtimes never meet.
static llvm::Error keepOnlyGlobal(llvm::MemoryBufferRef object,
                                  ArrayRef<std::string> exports,
                                  raw_ostream &os) {
  using namespace llvm::objcopy;
  auto add = [](NameMatcher &matcher, StringRef name) {
    llvm::cantFail(matcher.addMatcher(NameOrPattern::create(
        name, MatchStyle::Literal, [](llvm::Error error) { return error; })));
  };
  ConfigManager config;
  for (StringRef symbol : exports)
    add(config.Common.SymbolsToKeepGlobal, symbol);
  // A linker would drop an inline function that another model also has.
  add(config.Common.ToRemove, ".group");
  // This lists symbols by index, and the indices change.
  add(config.Common.ToRemove, ".llvm_addrsig");
  auto binary = llvm::object::createBinary(object);
  if (!binary)
    return binary.takeError();
  return executeObjcopyOnBinary(config, **binary, os);
}

llvm::Expected<Contents> linkStatic(StringRef linker, const Runtime &runtime,
                                    StringRef fileName,
                                    ArrayRef<Contents> objects,
                                    ArrayRef<std::string> exports) {
  // Only a whole link finds the symbols that nothing defines.
  if (auto shared = linkShared(linker, runtime, fileName, objects, exports);
      !shared)
    return shared.takeError();
  TemporaryFiles files;
  llvm::Expected<Contents> merged =
      runLinker(linker, runtime, files, objects, {"-r", "-nostdlib"});
  if (!merged)
    return merged.takeError();
  std::string object;
  llvm::raw_string_ostream os(object);
  if (llvm::Error error = keepOnlyGlobal(**merged, exports, os))
    return error;
  std::string memberName = (fileName.rsplit('.').first + ".o").str();
  return llvm::writeArchiveToBuffer(
      llvm::NewArchiveMember(llvm::MemoryBufferRef(object, memberName)),
      llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
      /*Deterministic=*/true, /*Thin=*/false);
}

} // namespace mlir::qgraph
