//===- Flow.h - Where a layer's values come from and go ---------*- C++ -*-===//
//
// Each question follows single elements, through views and elementwise ops, and
// gives up after a fixed number of them.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LAYERS_FLOW_H
#define QGRAPH_LIB_LAYERS_FLOW_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The layer that computes each value. It points into the list of layers.
using Producers = DenseMap<Value, const Layer *>;
Producers mapProducers(ArrayRef<Layer> layers);

/// The tensors whose elements `op` moves or rounds, and does nothing else to.
SmallVector<Value, 2> getMovedTensors(Operation *op);

/// The product whose sums `value` holds, after at most a bias, a scale, a cap
/// and a mask, as logits do. Null if there is none.
const Layer *findHead(Value value, const Producers &producers);

/// The operand of an add that comes straight from a quantized product. The add
/// joins that product's epilogue, so this side is never stored or rounded.
const LayerOperand *
findAccumulatorSide(const Layer &add,
                    function_ref<bool(Value)> isQuantizedProduct);

/// The softmax whose result `value` is, some of it perhaps set to 0; or null.
const Layer *findSoftmax(Value value, const Producers &producers);
/// The nearest matmul whose results reach `softmax` element by element, or
/// null.
const Layer *findScoringMatmul(const Layer &softmax,
                               const Producers &producers);

/// Whether a large constant may have been put in place of elements, or added.
bool holdsFiniteMask(Value value);

/// Whether `value` has been through a tanh, as capped scores have.
bool passesTanh(Value value);

/// Whether the integers of `value` were cast from floats.
bool isRoundedFloat(Value value);

/// Whether elements of `value` are cast to integers.
bool feedsIndices(Value value);
bool feedsLogarithm(Value value);
/// Whether they reach a function that is NaN below 0.
bool mustStayPositive(Value value);
/// Whether they are read only as angles, by sines and cosines.
bool feedsOnlySines(Value value);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_FLOW_H
