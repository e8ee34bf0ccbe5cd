//===- Functions.h - Chains that apply one function -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_FUNCTIONS_H
#define QGRAPH_LIB_LAYERS_FUNCTIONS_H

#include "Analysis/ScalarProgram.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// Elementwise ops that read only `input`, each other, and uniform constants.
class UnaryFunction {
public:
  /// The function of a layer that computes a Computation::Function.
  static std::optional<UnaryFunction> get(const Layer &layer);

  explicit UnaryFunction(Value input) : values({input}) {}

  /// Fails, and changes nothing, unless `op` can extend the chain.
  bool append(Operation *op);

  /// The result of the last op. NaN where it is undefined.
  float operator()(float x);

private:
  struct Link {
    ScalarProgram program;
    /// Pairs of the op's input and an index into `values`.
    SmallVector<std::pair<unsigned, size_t>, 2> sources;
  };
  SmallVector<Value> values;
  std::vector<Link> links;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_FUNCTIONS_H
