//===- Annotate.h - Stage 1, from options and a recipe ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_PASSES_ANNOTATE_H
#define QGRAPH_LIB_PASSES_ANNOTATE_H

#include "Annotate/Recipe.h"
#include "qgraph/Passes.h"

namespace mlir::qgraph {

/// The options of stage 1, from a struct or a pass that has them among others.
/// A pass must make this function its friend.
template <typename To = QuantAnnotateOptions, typename From>
To getAnnotateOptions(const From &from) {
  To to;
  to.scheme = from.scheme;
  to.perChannel = from.perChannel;
  to.groupSize = from.groupSize;
  to.observer = from.observer;
  to.qat = from.qat;
  to.recipe = from.recipe;
  to.target = from.target;
  to.fallback = from.fallback;
  return to;
}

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
