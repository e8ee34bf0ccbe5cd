//===- Attention.cpp - The layers that together make up attention ---------===//
//
// Its two products and its softmax keep their own kinds and names, under which
// stored recipes and statistics know them.
//
//===----------------------------------------------------------------------===//

#include "Layers/Builtin.h"
#include "Layers/Flow.h"

namespace mlir::qgraph {

constexpr StringLiteral kAttention = "attention";

void markAttention(MutableArrayRef<Layer> layers) {
  Producers producers = mapProducers(layers);
  for (const Layer &weighing : layers) {
    const Layer *softmax =
        isMatmul(weighing)
            ? findSoftmax(weighing.operands.front().get(), producers)
            : nullptr;
    const Layer *scoring =
        softmax ? findScoringMatmul(*softmax, producers) : nullptr;
    if (scoring)
      for (const Layer *part : {scoring, softmax, &weighing})
        layers[part - layers.data()].partOf = kAttention;
  }
}

void addAttentionKind(KindRegistry &kinds) {
  cantFail(kinds.add(kAttention, KindTraits()));
}

} // namespace mlir::qgraph
