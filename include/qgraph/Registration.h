//===- Registration.h - Adding QGraph to a compiler -------------*- C++ -*-===//

#ifndef QGRAPH_REGISTRATION_H
#define QGRAPH_REGISTRATION_H

#include "qgraph/Version.h"

namespace mlir {
class DialectRegistry;

namespace qgraph {

/// Adds QGraph's dialects, and the upstream dialects and interfaces that its
/// passes need.
void registerQGraph(DialectRegistry &registry);

/// Makes the passes available by name, as on a command line.
void registerQGraphPasses();

/// The same two for a compiler that links only QGraph::Passes. They leave out
/// --quant-calibrate, --quantize and the algorithms, which run the model.
void registerQGraphWithoutJit(DialectRegistry &registry);
void registerQGraphPassesWithoutJit();

} // namespace qgraph
} // namespace mlir

#endif // QGRAPH_REGISTRATION_H
