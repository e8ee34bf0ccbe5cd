//===- Embedded.cpp - Files that quant-compile carries --------------------===//
//
// The tool thus works wherever it is copied, and always with its own runtime.
// CMake defines the paths.
//
//===----------------------------------------------------------------------===//

#include "Compile/Library.h"

#define EMBED(getter, path)                                                    \
  asm(".pushsection .rodata\n"                                                 \
      "qgraph_" #getter "_begin:\n"                                            \
      ".incbin \"" path "\"\n"                                                 \
      "qgraph_" #getter "_end:\n"                                              \
      ".popsection");                                                          \
  extern "C" __attribute__((visibility("hidden")))                             \
  const char qgraph_##getter##_begin[],                                        \
      qgraph_##getter##_end[];                                                 \
  llvm::StringRef mlir::qgraph::getter() {                                     \
    return {qgraph_##getter##_begin,                                           \
            size_t(qgraph_##getter##_end - qgraph_##getter##_begin)};          \
  }

EMBED(getRuntimeArchive, QGRAPH_RUNTIME_ARCHIVE)
EMBED(getHeaderTemplate, QGRAPH_SOURCE_DIR "/lib/Compile/Model.h.in")
EMBED(getFunctionTemplate, QGRAPH_SOURCE_DIR "/lib/Compile/Function.h.in")
EMBED(getStreamTemplate, QGRAPH_SOURCE_DIR "/lib/Compile/Stream.h.in")
EMBED(getDlTensorHeader, QGRAPH_SOURCE_DIR "/include/qrt/dltensor.h")
