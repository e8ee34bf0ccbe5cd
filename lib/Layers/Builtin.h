//===- Builtin.h - The built-in kinds and their matchers --------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_BUILTIN_H
#define QGRAPH_LIB_LAYERS_BUILTIN_H

#include "qgraph/Kind.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

void addArithmeticKinds(KindRegistry &kinds);
std::optional<Layer> matchArithmetic(Operation *op);

void addAttentionKind(KindRegistry &kinds);
/// Sets `partOf` on the layers that make up an attention.
void markAttention(MutableArrayRef<Layer> layers);

void addContractionKinds(KindRegistry &kinds);
void addConvolutionKinds(KindRegistry &kinds);
/// A contraction or convolution, with its bias and what else it takes over.
std::optional<Layer> matchWholeProduct(Operation *op);

void addEmbeddingKind(KindRegistry &kinds);
std::optional<Layer> matchEmbedding(Operation *op);

void addExpertsKind(KindRegistry &kinds);
std::optional<Layer> matchExperts(Operation *op);

void addFunctionKinds(KindRegistry &kinds);
std::optional<Layer> matchFunction(Operation *op);

void addMovementKinds(KindRegistry &kinds);
std::optional<Layer> matchConcat(Operation *op);
std::optional<Layer> matchGather(Operation *op);
/// A chain of reshapes and transposes, a slice or a pad. These are matched
/// last, since other layers take over some of them.
std::optional<Layer> matchView(Operation *op,
                               const DenseSet<Operation *> &claimed);

void addPoolKinds(KindRegistry &kinds);
std::optional<Layer> matchPool(Operation *op);

void addResamplingKinds(KindRegistry &kinds);
std::optional<Layer> matchBilinear(Operation *op);
std::optional<Layer> matchNearest(Operation *op);

void addSoftmaxKind(KindRegistry &kinds);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_BUILTIN_H
