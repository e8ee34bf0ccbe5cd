//===- Log.h - Debug output of the repair and the searches ------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_LOG_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_LOG_H

#include "llvm/Support/DebugLog.h"

/// A stream for one line under --debug-only=qgraph-search.
#define SEARCH_LOG() LDBG("qgraph-search")

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_LOG_H
