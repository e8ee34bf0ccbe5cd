//===- QKernelOps.td - Ops of the qkernel dialect ----------*- tablegen -*-===//

#ifndef QGRAPH_DIALECT_QKERNELOPS_TD
#define QGRAPH_DIALECT_QKERNELOPS_TD

include "qgraph/Dialect/QKernelBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class QKernel_LayerOp<string mnemonic, list<Trait> traits = []>
    : Op<QKernel_Dialect, mnemonic, !listconcat(traits, [Pure,
         DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                   ["reifyResultShapes"]>])> {
  let hasVerifier = 1;
  let extraClassDefinition = [{
    LogicalResult $cppClass::reifyResultShapes(OpBuilder &b, ReifiedRankedShapedTypeDims &shapes) {
      return reify(b, *this, getSizes(b, *this), shapes);
    }
  }];
}

def QKernel_Data : RankedTensorOf<[F32, I8, I16]>;
class QKernel_DataOfRank<int rank> : TensorRankOf<[F32, I8, I16], [rank]>;
def QKernel_Encoding : OptionalAttr<QKernel_EncodingAttr>;
class QKernel_Ints<int count>
    : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<count>]>;

defvar QKernel_Epilogue = (ins
  Optional<QKernel_Data>:$residual, QKernel_Encoding:$residual_encoding,
  OptionalAttr<DenseF32ArrayAttr>:$clamp, QKernel_Encoding:$output_encoding);
defvar QKernel_Parameters = (ins
  Optional<1DTensorOf<[F32]>>:$weight_scales,
  Optional<1DTensorOf<[F32, I32]>>:$bias);
defvar QKernel_Window = (ins
  QKernel_Ints<2>:$strides, QKernel_Ints<2>:$dilations,
  QKernel_Ints<4>:$padding);

def QKernel_LinearOp : QKernel_LayerOp<"linear",
    [AttrSizedOperandSegments, QKernel_EpilogueOpInterface]> {
  let summary = "A fully connected layer";
  let description = [{
    `input` is `[..., K]`, `weight` is `[N, K]` and the result is `[..., N]`.
    Input and weight are both `f32` or both integers. An `i16` weight is an 8-bit
    one less its zero point, so it lies in [-255, 255]. For integers:

    ```
    acc = sum((input - zero_point) * weight) + bias     (an i32 bias)
    y   = float(acc) * (input_scale * weight_scales[n])
    y   = y + bias                                      (an f32 bias)
    result = epilogue(y)
    ```

    `row_scales`, of shape `[...]`, replace the input encoding: each row has its
    own scale, and zero point 0.

    A weight from `qgraph.reconstruct` stays packed. It takes an `f32` input, or an
    `i8` one with `row_scales`, which sums each group exactly:

    ```
    y = y + float(sum((code - zero_point) * input)) * scales[n, g]    (each g, from y = 0)
    y = y * row_scale + bias
    ```
  }];
  let arguments = !con(
    (ins StrAttr:$layer, QKernel_Data:$input, QKernel_Encoding:$input_encoding,
         QKernel_DataOfRank<2>:$weight),
    QKernel_Parameters, (ins Optional<RankedTensorOf<[F32]>>:$row_scales),
    QKernel_Epilogue);
  let results = (outs QKernel_Data:$result);
  let assemblyFormat = [{
    $layer $input `,` $weight (`scales` $weight_scales^)? (`bias` $bias^)?
    (`row_scales` $row_scales^)? (`residual` $residual^)? attr-dict
    `:` functional-type(operands, results)
  }];
}

def QKernel_MoeOp : QKernel_LayerOp<"moe", [AttrSizedOperandSegments]> {
  let summary = "A linear layer whose weight each row chooses among experts";
  let description = [{
    `input` is `[..., K]`, `choices` is `[...]` and the result is `[..., N]`. The
    rows of `weights`, one after the other, are those of the experts, N for each.
    There is one matrix, or several packed ones that hold whole experts.

    A row goes through the expert that its choice names, with the arithmetic of
    `qkernel.linear`. A choice of -1 gives zeros, and any other that names no expert
    fails the run. An expert that no row chooses costs nothing.
  }];
  let arguments = (ins StrAttr:$layer, QKernel_Data:$input,
                       QKernel_Encoding:$input_encoding,
                       RankedTensorOf<[I64]>:$choices,
                       Variadic<QKernel_DataOfRank<2>>:$weights,
                       Optional<1DTensorOf<[F32]>>:$weight_scales,
                       Optional<RankedTensorOf<[F32]>>:$row_scales);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $layer $input `,` $choices `experts` `[` $weights `]` (`scales` $weight_scales^)?
    (`row_scales` $row_scales^)? attr-dict `:` functional-type(operands, results)
  }];
}

def QKernel_Conv2DOp : QKernel_LayerOp<"conv2d",
    [AttrSizedOperandSegments, QKernel_EpilogueOpInterface]> {
  let summary = "A plain, grouped or depthwise convolution";
  let description = [{
    `input` is `[B, H, W, C]`, `weight` is `[N, KH, KW, C / groups]` and the
    result is `[B, OH, OW, N]`. `padding` is top, left, bottom, right, and holds
    real zeros. The arithmetic is that of `qkernel.linear`.
  }];
  let arguments = !con(
    (ins StrAttr:$layer, QKernel_DataOfRank<4>:$input,
         QKernel_Encoding:$input_encoding, QKernel_DataOfRank<4>:$weight),
    QKernel_Parameters, QKernel_Window,
    (ins ConfinedAttr<I64Attr, [IntPositive]>:$groups), QKernel_Epilogue);
  let results = (outs QKernel_DataOfRank<4>:$result);
  let assemblyFormat = [{
    $layer $input `,` $weight (`scales` $weight_scales^)? (`bias` $bias^)?
    (`residual` $residual^)? attr-dict `:` functional-type(operands, results)
  }];
}

def QKernel_MatmulOp
    : QKernel_LayerOp<"matmul", [QKernel_EpilogueOpInterface]> {
  let summary = "A batched product of two activations";
  let description = [{
    `lhs` is `[B, M, K]` and `rhs` is `[B, K, N]`. Both are `f32` or both integers.

    ```
    acc = sum((lhs - lhs_zero_point) * (rhs - rhs_zero_point))
    result = epilogue(float(acc) * (lhs_scale * rhs_scale))
    ```
  }];
  let arguments = !con(
    (ins StrAttr:$layer, QKernel_DataOfRank<3>:$lhs,
         QKernel_Encoding:$lhs_encoding, QKernel_DataOfRank<3>:$rhs,
         QKernel_Encoding:$rhs_encoding),
    QKernel_Epilogue);
  let results = (outs QKernel_DataOfRank<3>:$result);
  let assemblyFormat = [{
    $layer $lhs `,` $rhs (`residual` $residual^)? attr-dict
    `:` functional-type(operands, results)
  }];
}

class QKernel_PoolOp<string mnemonic, dag extra> : QKernel_LayerOp<mnemonic> {
  let arguments = !con(
    (ins StrAttr:$layer, QKernel_DataOfRank<4>:$input,
         QKernel_Encoding:$input_encoding, QKernel_Ints<2>:$kernel),
    QKernel_Window, extra);
  let results = (outs QKernel_DataOfRank<4>:$result);
  let assemblyFormat = [{
    $layer $input attr-dict `:` functional-type(operands, results)
  }];
}

def QKernel_MaxPool2DOp : QKernel_PoolOp<"max_pool2d", (ins)> {
  let summary = "The maximum of each window";
  let description = [{
    The result has the input's encoding. Padding never wins. A `kernel` extent
    of 0 covers that whole axis.
  }];
}

def QKernel_AvgPool2DOp : QKernel_PoolOp<"avg_pool2d",
    (ins F32Attr:$divisor, QKernel_Encoding:$output_encoding)> {
  let summary = "The sum of each window over a constant";
  let description = [{
    Padding holds real zeros. A `kernel` extent of 0 covers that whole axis.

    ```
    integer:  encode(float(sum(input - zero_point)) * (scale / divisor))
    float:    encode(sum(input) / divisor)
    ```
  }];
}

def QKernel_LookupOp : QKernel_LayerOp<"lookup",
    [AllTypesMatch<["input", "result"]>]> {
  let summary = "A function of each byte, as a table";
  let description = [{
    `result = table[input]`, with each byte of `input` read as unsigned. The
    table has 256 entries, in `output_encoding`.
  }];
  let arguments = (ins StrAttr:$layer, RankedTensorOf<[I8]>:$input,
                       1DTensorOf<[I8]>:$table,
                       QKernel_EncodingAttr:$output_encoding);
  let results = (outs RankedTensorOf<[I8]>:$result);
  let assemblyFormat = [{
    $layer $input `,` $table attr-dict `:` functional-type(operands, results)
  }];
}

def QKernel_RowsOp : QKernel_LayerOp<"rows"> {
  let summary = "Rows of a packed matrix, for an embedding";
  let description = [{
    `table` is `[N, K]`, from `qgraph.reconstruct`. `indices` is `[...]`, and the
    result is `[..., K]`. An index outside `[0, N)` fails the run.
  }];
  let arguments = (ins StrAttr:$layer, 2DTensorOf<[F32]>:$table,
                       RankedTensorOf<[I64]>:$indices);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $layer $table `,` $indices attr-dict `:` functional-type(operands, results)
  }];
}

def QKernel_QuantizeRowsOp : QKernel_LayerOp<"quantize_rows"> {
  let summary = "Quantizes each row with its own symmetric scale";
  let description = [{
    ```
    scale = max(max(abs(row)) / 127, 2^-100)
    q = clamp(roundeven(x * (1 / scale)), -127, 127)
    ```

    A row that holds NaN or an infinity gets scale NaN and `q = 0`.
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$input);
  let results = (outs RankedTensorOf<[I8]>:$result,
                      RankedTensorOf<[F32]>:$scales);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
}

//===----------------------------------------------------------------------===//
// Ops that exist only inside a pass
//===----------------------------------------------------------------------===//

def QKernel_ObserveOp
    : Op<QKernel_Dialect, "observe", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Internal: shows a tensor to calibration";
  let description = "Exists only inside a pass, and may change in any release.";
  let arguments = (ins RankedTensorOf<[F32]>:$input, I32Attr:$site,
                       UnitAttr:$ordered);
}

def QKernel_AttentionOp : QKernel_LayerOp<"attention", [AttrSizedOperandSegments]> {
  let summary = "Internal: softmax(scale * queries * keys^T + biases) * values";
  let description = [{
    Exists only inside stage 5, and may change in any release. The operands and
    attributes are those of `qrt_cpu_attention`.
  }];
  let arguments = (ins StrAttr:$layer, 3DTensorOf<[F32, I8]>:$queries,
                       3DTensorOf<[F32, F16, I8]>:$keys, 3DTensorOf<[F32, F16, I8]>:$values,
                       Variadic<3DTensorOf<[F32]>>:$biases,
                       Optional<3DTensorOf<[I64]>>:$bounds, F32Attr:$scale, F32Attr:$cap,
                       F32Attr:$hidden, I32Attr:$key_bits, I32Attr:$value_bits,
                       DenseI32ArrayAttr:$bias_repeats, I32Attr:$bounds_repeats,
                       QKernel_Encoding:$output_encoding, UnitAttr:$may_round,
                       QKernel_Encoding:$query_encoding, QKernel_Encoding:$value_encoding);
  let results = (outs QKernel_DataOfRank<3>:$result);
  let assemblyFormat = [{
    $layer $queries `,` $keys `,` $values (`biases` `(` $biases^ `)`)? (`bounds` $bounds^)?
    attr-dict `:` functional-type(operands, results)
  }];
}

def QKernel_PrefixMatmulOp : QKernel_LayerOp<"prefix_matmul"> {
  let hasVerifier = 0;
  let summary = "Internal: a matmul with the first rows of each stored matrix";
  let description = "Exists only inside a pass, and may change in any release.";
  let arguments = (ins QKernel_DataOfRank<3>:$lhs, QKernel_DataOfRank<3>:$stored,
                       Index:$rows, Optional<3DTensorOf<[F32]>>:$residual,
                       UnitAttr:$transposed, QKernel_Encoding:$lhs_encoding,
                       QKernel_Encoding:$rhs_encoding,
                       QKernel_Encoding:$output_encoding);
  let results = (outs QKernel_DataOfRank<3>:$result);
}

#endif // QGRAPH_DIALECT_QKERNELOPS_TD
