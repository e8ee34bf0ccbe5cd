//===- Embedded.cpp - Files that quant-compile carries --------------------===//
//
// The tool thus works wherever it is copied, and always with its own runtime.
// CMake defines the paths.
//
//===----------------------------------------------------------------------===//

#include "Compile/Embedded.h"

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
EMBED(getHeaderTemplate, QGRAPH_HEADER_TEMPLATE)
EMBED(getFunctionTemplate, QGRAPH_FUNCTION_TEMPLATE)
EMBED(getStreamTemplate, QGRAPH_STREAM_TEMPLATE)
EMBED(getDlTensorHeader, QGRAPH_DLTENSOR_HEADER)
