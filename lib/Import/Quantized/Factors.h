//===- Factors.h - The operands of an integer product -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_FACTORS_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_FACTORS_H

#include "Import/Quantized/Conversions.h"

namespace mlir::qgraph {

/// Bounds the walks from a product to its conversions.
constexpr unsigned kMaxHops = 32;

/// Sets two scales whose f32 product is `total`, or as near to it as can be.
/// Codes that come from a quantize keep its scale where they can.
void splitScale(const Channels &total, Value inputCodes, Value weightCodes,
                Conversion &input, Conversion &weight);

/// Dequantizes an operand of the product. If a front end has shifted its codes
/// by 128 to change their sign, it dequantizes the codes from before that.
Value dequantizeFactor(ConversionBuilder &builder, Value codes,
                       Conversion conversion);
/// The same for the input of a convolution, whose layer starts before its
/// padding and its split into groups.
Value dequantizeImage(ConversionBuilder &builder, Value codes,
                      const Conversion &conversion);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_FACTORS_H
