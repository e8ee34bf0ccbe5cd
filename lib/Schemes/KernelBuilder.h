//===- KernelBuilder.h - Building qkernel ops from layers -------*- C++ -*-===//

#ifndef QGRAPH_LIB_SCHEMES_KERNELBUILDER_H
#define QGRAPH_LIB_SCHEMES_KERNELBUILDER_H

#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// Null unless the op is 8-bit, per-tensor and constant, with our rounding.
qkernel::EncodingAttr getEncoding(QuantizeOp op);
qkernel::EncodingAttr getEncoding(DequantizeOp op);

/// A kernel's activation: f32, or i8 with an encoding or a scale a row.
struct KernelInput {
  Value data;
  qkernel::EncodingAttr encoding;
  Value rowScales;
};

/// The integers behind `value` if it is dequantized per tensor, else nothing.
std::optional<KernelInput> getStaticInput(Value value);
/// `input`, which has the shape of `operand`, moved to canonical form.
KernelInput arrange(OpBuilder &builder, KernelInput input,
                    const LayerOperand &operand);

/// A layer's constants in canonical order. Each vector is empty if unused.
struct KernelWeights {
  std::vector<float> values;
  std::vector<int8_t> codes;
  std::vector<float> scales;
  std::vector<float> bias;
  std::vector<int32_t> biasCodes;
  bool isInteger = false;
};

std::optional<KernelWeights> readFloatWeights(const Layer &layer);
/// Fails unless the weight is signed int8 with zero point 0 and at most one
/// scale a channel. The bias stays int32 if its scale is `inputScale` times the
/// weight's.
std::optional<KernelWeights> readInt8Weights(const Layer &layer,
                                             std::optional<float> inputScale);

/// A concat or upsample on the integers themselves, dequantized. Null unless
/// all of its inputs have one encoding.
Value buildIntegerCopy(OpBuilder &builder, const Layer &layer);

// These take canonical inputs, and return an f32 value shaped like the layer's
// result. Fusion later moves the quantize that follows into the kernel.

Value buildWeighted(OpBuilder &builder, const Layer &layer,
                    const KernelInput &input, const KernelWeights &weights);
Value buildMatmul(OpBuilder &builder, const Layer &layer,
                  const KernelInput &lhs, const KernelInput &rhs);
Value buildPool(OpBuilder &builder, const Layer &layer,
                const KernelInput &input);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_KERNELBUILDER_H
