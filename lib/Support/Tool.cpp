//===- Tool.cpp - What the command-line tools share -----------------------===//

#include "Support/Tool.h"

#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/WithColor.h"

#include <csignal>
#include <cstdlib>

namespace mlir::qgraph {

llvm::Error makeReportedError() { return llvm::createStringError(""); }

int runTool(int argc, char **argv, StringRef name,
            function_ref<llvm::Error()> body) {
  llvm::InitLLVM init(argc, argv, /*InstallPipeSignalExitHandler=*/false);
  llvm::setBugReportMsg("This is a bug in QGraph. Please report it with the "
                        "command and the backtrace below.\n");
  // A closed pipe or a file size limit then fails the write, like a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  rememberFileClaims();
  llvm::Error error = body();
  error = llvm::joinErrors(std::move(error), flushStandardOutput());
  int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &info) {
    if (std::string message = info.message(); !message.empty())
      llvm::WithColor::error(llvm::errs(), name) << message << "\n";
  });
  // There is nowhere to report a failed write to stderr.
  llvm::errs().clear_error();
  return status;
}

} // namespace mlir::qgraph
