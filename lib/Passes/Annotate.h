//===- Annotate.h - Stage 1, from options and a recipe ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_PASSES_ANNOTATE_H
#define QGRAPH_LIB_PASSES_ANNOTATE_H

#include "Annotate/Recipe.h"
#include "qgraph/Passes.h"

namespace mlir::qgraph {

/// An empty recipe for an empty path.
FailureOr<Recipe> readRecipeIfAny(ModuleOp module, StringRef path);

/// `recipe` stands for the file that the options name.
FailureOr<Quantizer> createQuantizer(ModuleOp module,
                                     const QuantAnnotateOptions &options,
                                     const Recipe &recipe);
/// Annotates and validates with a quantizer that was created from `options`.
LogicalResult annotate(ModuleOp module, const QuantAnnotateOptions &options,
                       FailureOr<Quantizer> quantizer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_PASSES_ANNOTATE_H
