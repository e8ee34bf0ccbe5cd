//===- KernelBuilder.h - Building qkernel ops from layers -------*- C++ -*-===//

#ifndef QGRAPH_LIB_SCHEMES_KERNELBUILDER_H
#define QGRAPH_LIB_SCHEMES_KERNELBUILDER_H

#include "Schemes/Encodings.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// A kernel's activation: f32, or integers with an encoding or a scale a row.
struct KernelInput {
  Value data;
  qkernel::EncodingAttr encoding = nullptr;
  Value rowScales = nullptr;
};

/// The integers behind `value` if it is dequantized per tensor, else nothing.
std::optional<KernelInput> getStaticInput(Value value);
/// The float tensor behind `operand`, if it is quantized exactly as
/// qkernel.quantize_rows would.
Value getPerTokenSource(const LayerOperand &operand);
/// A linear layer's input in canonical form, if it is quantized per token.
std::optional<KernelInput> buildPerTokenInput(OpBuilder &builder,
                                              const Layer &layer);

/// `input`, which has the shape of `operand`, moved to canonical form.
KernelInput arrange(OpBuilder &builder, KernelInput input,
                    const LayerOperand &operand);

/// A layer's constants in canonical order. Each vector is empty if unused.
struct KernelWeights {
  SmallVector<int64_t> shape;
  std::vector<float> values;
  /// Less their zero points.
  std::vector<int16_t> codes;
  std::vector<float> scales;
  std::vector<float> bias;
  std::vector<int32_t> biasCodes;
  bool isInteger = false;
  /// Instead of values or codes: one packed matrix, or one for each expert.
  SmallVector<Value, 1> packed;
};

/// Fails if the layer has a bias that cannot be read.
bool readFloatBias(const Layer &layer, KernelWeights &weights);

std::optional<KernelWeights> readFloatWeights(const Layer &layer);
/// Fails unless the weight has 8 bits and at most one scale a channel. The bias
/// stays int32 if its scale is `inputScale` times the weight's.
std::optional<KernelWeights>
readIntegerWeights(const Layer &layer, std::optional<float> inputScale);

/// The real values of `codes`.
Value decode(OpBuilder &builder, const Layer &layer, Value codes,
             qkernel::EncodingAttr encoding);

/// A layer that only moves elements, on the integers themselves. Null unless
/// all of its inputs have one encoding.
Value buildIntegerCopy(OpBuilder &builder, const Layer &layer);

/// A layer that gathers from integers, and dequantizes only what it reads.
Value buildDecodingGather(OpBuilder &builder, const Layer &layer);

/// A table of what the layer's ops compute.
Value buildFunction(OpBuilder &builder, const Layer &layer);

/// A matmul whose left side has a scale for each row. The kernel multiplies the
/// codes, and each row of its result then takes its scale.
Value buildRowScaledMatmul(OpBuilder &builder, const Layer &layer);

// These return their result in canonical form.

/// For a linear or moe layer.
Value buildRowProduct(OpBuilder &builder, const Layer &layer,
                      const KernelInput &input, const KernelWeights &weights);

Value buildConvolution(OpBuilder &builder, const Layer &layer,
                       const KernelInput &input, const KernelWeights &weights,
                       const Window &window, ArrayRef<int64_t> resultShape);
Value buildTransposedConvolution(OpBuilder &builder, const Layer &layer,
                                 const KernelInput &input,
                                 KernelWeights weights);

// These return an f32 value shaped like the layer's result. Fusion later moves
// the quantize that follows into the kernel.

/// Only this one takes its input in canonical form.
Value buildWeighted(OpBuilder &builder, const Layer &layer,
                    const KernelInput &input, const KernelWeights &weights);
Value buildMatmul(OpBuilder &builder, const Layer &layer,
                  const KernelInput &lhs, const KernelInput &rhs);
Value buildPool(OpBuilder &builder, const Layer &layer,
                const KernelInput &input);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_KERNELBUILDER_H
