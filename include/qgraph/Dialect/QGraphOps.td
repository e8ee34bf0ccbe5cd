//===- QGraphOps.td - Ops of the qgraph dialect ------------*- tablegen -*-===//

#ifndef QGRAPH_DIALECT_QGRAPHOPS_TD
#define QGRAPH_DIALECT_QGRAPHOPS_TD

include "qgraph/Dialect/QGraphBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class QGraph_Op<string mnemonic, list<Trait> traits = []>
    : Op<QGraph_Dialect, mnemonic, !listconcat(traits, [Pure])> {
  let hasVerifier = 1;
}

def QGraph_FloatTensor : RankedTensorOf<[F32]>;
def QGraph_Axes : DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">;

def QGraph_AnnotateOp
    : QGraph_Op<"annotate", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Marks an edge to quantize";
  let description = [{
    The identity on its input. `site` is unique in the function, and other specs
    refer to it. A per-channel or per-token spec has one scale for each index of
    `axes`. `range` holds the lowest and highest value to represent. Calibration
    sets it, unless it was set by hand.

    ```mlir
    %0 = qgraph.annotate %x as "fc.input"
         (#qgraph.spec<storage = i8, min = -128, max = 127>)
         range [-1.5, 2.0] {layer = "fc"} : tensor<1x64xf32>
    ```
  }];
  let arguments = (ins QGraph_FloatTensor:$input, StrAttr:$site,
                       QGraph_AnySpec:$spec, QGraph_Axes:$axes,
                       OptionalAttr<DenseF32ArrayAttr>:$range,
                       OptionalAttr<StrAttr>:$layer);
  let results = (outs QGraph_FloatTensor:$result);
  let assemblyFormat = [{
    $input `as` $site `(` $spec `)` (`axes` $axes^)? (`range` custom<Range>($range)^)?
    attr-dict
    `:` type($input)
  }];
}

def QGraph_QuantizeOp : QGraph_Op<"quantize"> {
  let summary = "Converts floats to integers";
  let description = [{
    ```
    q = clamp(round(x * (1 / scale)) + zero_point, min, max)
    ```

    Each step is one f32 operation. With `divide`, `x / scale` replaces the
    product, as in ONNX. NaN becomes the zero point, which is 0 when absent.
    Ties go to the even integer, or `away` from zero. With `shift` and
    `double_shift` they go up, and integer sums are requantized without floats, as
    the `qkernel` dialect defines.

    The result is unsigned if `max` exceeds the signed range of its type.

    `scale` and `zero_point` have one dimension for each entry of `axes`, in
    that order.

    ```mlir
    %q = qgraph.quantize %x, %scale, %zp to [-128, 127]
         : (tensor<4x8xf32>, tensor<f32>, tensor<i32>) -> tensor<4x8xi8>
    ```
  }];
  let arguments = (ins QGraph_FloatTensor:$input, QGraph_FloatTensor:$scale,
                       Optional<RankedTensorOf<[I32]>>:$zero_point,
                       SI64Attr:$min, SI64Attr:$max, QGraph_Axes:$axes,
                       UnitAttr:$divide,
                       DefaultValuedAttr<QGraph_Rounding,
                                         "Rounding::Even">:$rounding,
                       OptionalAttr<StrAttr>:$layer);
  let results = (outs RankedTensorOf<[I8, I16]>:$result);
  let assemblyFormat = [{
    $input `,` $scale (`,` $zero_point^)? `to` ` ` `[` $min `,` $max `]`
    (`axes` $axes^)? (`ties` $rounding^)? attr-dict
    `:` functional-type(operands, results)
  }];
}

def QGraph_DequantizeOp : QGraph_Op<"dequantize"> {
  let summary = "Converts integers to floats";
  let description = [{
    ```
    x = float(q - zero_point) * scale
    ```

    `q` is read as signed unless `is_unsigned` is set. `scale`, `zero_point` and
    `axes` are as in `qgraph.quantize`.
  }];
  let arguments = (ins RankedTensorOf<[I8, I16, I32]>:$input,
                       QGraph_FloatTensor:$scale,
                       Optional<RankedTensorOf<[I32]>>:$zero_point,
                       QGraph_Axes:$axes, UnitAttr:$is_unsigned,
                       OptionalAttr<StrAttr>:$layer);
  let results = (outs QGraph_FloatTensor:$result);
  let assemblyFormat = [{
    $input `,` $scale (`,` $zero_point^)? (`axes` $axes^)? attr-dict
    `:` functional-type(operands, results)
  }];
}

def QGraph_ReconstructOp
    : QGraph_Op<"reconstruct", [AttrSizedOperandSegments]> {
  let summary = "The dense values of a packed matrix";
  let description = [{
    The result is `[N, K]`. Its columns are stored in consecutive groups, each with
    its own size and its own width of 1 to 8 bits. For position `p` of group `g`:

    ```
    result[n, permutation[p]] = float(code[n, p] - zero_points[n, g]) * scales[n, g]
    ```

    A row of `codes` holds each group's unsigned codes as a stream of bits, lowest
    first, padded to a whole byte. `zero_points` are unsigned too, and are
    `2^(bits - 1)` when absent. An absent permutation is the identity.

    A kernel that reads the result reads the packed codes, so the dense matrix is
    built only for other readers.
  }];
  let arguments = (ins 2DTensorOf<[I8]>:$codes,
                       2DTensorOf<[F32, F16, BF16]>:$scales,
                       Optional<2DTensorOf<[I8]>>:$zero_points,
                       Optional<1DTensorOf<[I32]>>:$permutation,
                       DenseI32ArrayAttr:$group_bits,
                       DenseI32ArrayAttr:$group_sizes);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $codes `,` $scales (`zero_points` $zero_points^)? (`permutation` $permutation^)?
    `bits` $group_bits `sizes` $group_sizes attr-dict
    `:` functional-type(operands, results)
  }];
}

def QGraph_DynamicScaleOp : QGraph_Op<"dynamic_scale"> {
  let summary = "Finds symmetric scales at run time";
  let description = [{
    For each index of `axes`, over all other axes:

    ```
    scale = max(max(abs(x)) / divisor, 2^-100)
    ```

    The scale is NaN if any `x` is NaN or infinite, so that the fault reaches
    the output.
  }];
  let arguments = (ins QGraph_FloatTensor:$input, F32Attr:$divisor,
                       QGraph_Axes:$axes);
  let results = (outs QGraph_FloatTensor:$result);
  let assemblyFormat = [{
    $input `by` $divisor (`axes` $axes^)? attr-dict
    `:` functional-type(operands, results)
  }];
}

def QGraph_WeightQuantizeOp : QGraph_Op<"weight_quantize", [
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Quantizes a weight that is known only at run time";
  let description = [{
    `weight` and `codes` are `[K, N]`. For each column, in f32:

    ```
    scale = max(max(abs(w)), 1e-30)
    code = clamp(roundeven(w * (127 / scale)), -127, 127)
    ```

    A scale is the column's largest magnitude, so `w` is about `code * scale / 127`.
    With `K = 0` it is 1e-30. A column that holds NaN or an infinity gets scale NaN
    and codes of 0, except on XPU, where its results are unspecified.

    Only the algorithm `weight_only_int8` and the group size -1, which means a scale
    a column, are implemented.

    ```mlir
    %codes, %scales = qgraph.weight_quantize %w
        : (tensor<?x8xf16>) -> (tensor<?x8xi8>, tensor<8xf32>)
    ```
  }];
  let arguments = (ins 2DTensorOf<[F16, BF16, F32]>:$weight,
                       DefaultValuedStrAttr<StrAttr, "weight_only_int8">:$algorithm,
                       DefaultValuedAttr<I64Attr, "-1">:$group_size);
  let results = (outs 2DTensorOf<[I8]>:$codes, 1DTensorOf<[F32]>:$scales);
  let assemblyFormat = "$weight attr-dict `:` functional-type(operands, results)";
}

class QGraph_RowsOp<string mnemonic, Type from, Type to> : QGraph_Op<mnemonic, [
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let arguments = (ins from:$input, I32Attr:$bits, OptionalAttr<DenseF32ArrayAttr>:$center);
  let results = (outs to:$result);
  let assemblyFormat = "$input `bits` $bits attr-dict `:` type($input) `->` type($result)";
}

def QGraph_EncodeRowsOp
    : QGraph_RowsOp<"encode_rows", QGraph_FloatTensor, RankedTensorOf<[I8, F16]>> {
  let summary = "Stores each row with a scale of its own, for a key-value cache";
  let description = [{
    A row is the last axis, of static size D. With 16 bits it becomes `f16`, and
    saturates. Otherwise D is even, and the row becomes `D * bits / 8` bytes of signed
    codes and then the four bytes of an f32 scale, lowest first. Of two 4-bit codes the
    first has the low bits.

    ```
    y = H * (row - center)
    8 bits:  code, scale = quantize_rows(y)
    4 bits:  code = quantize_rows(y) >> 4
             scale = sum(y * y) / sum(y * (2 * code + 1))     (0 for a row of zeros)
    ```

    `H` is Sylvester's Hadamard matrix of order n, applied to each run of n numbers, where
    n is the largest power of two that divides D. It spreads a few large channels over
    all codes. The optional `center` has D numbers for each index of the third axis from
    the end, which counts a cache's heads. Rows of 16 bits have none.

    ```mlir
    %0 = qgraph.encode_rows %keys bits 8 : tensor<3x?x64xf32> -> tensor<3x?x68xi8>
    ```
  }];
}

def QGraph_DecodeRowsOp
    : QGraph_RowsOp<"decode_rows", RankedTensorOf<[I8, F16]>, QGraph_FloatTensor> {
  let summary = "The numbers that the rows of `qgraph.encode_rows` stand for";
  let description = [{
    ```
    8 bits:  row = H * (code * scale) / n + center
    4 bits:  row = H * ((2 * code + 1) * scale) / n + center
    ```
  }];
}

#endif // QGRAPH_DIALECT_QGRAPHOPS_TD
