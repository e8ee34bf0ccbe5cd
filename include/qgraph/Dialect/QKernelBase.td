//===- QKernelBase.td - The qkernel dialect ----------------*- tablegen -*-===//

#ifndef QGRAPH_DIALECT_QKERNELBASE_TD
#define QGRAPH_DIALECT_QKERNELBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def QKernel_Dialect : Dialect {
  let name = "qkernel";
  let cppNamespace = "::mlir::qkernel";
  let summary = "Fused layers, each one call into a runtime";
  let description = [{
    Tensors are channels last. An `i8` or `i16` tensor comes with an encoding,
    and an `f32` tensor has none. In the equations, each operator on floats is one f32
    rounding, and sums of integers are exact.

    ```
    decode(q) = float(q - zero_point) * scale
    encode(y) = clamp(roundeven(y * (1 / scale)) + zero_point, min, max)
    ```

    Both are the identity on an `f32` tensor; `encode(NaN)` is the zero point.
    `linear`, `conv2d` and `matmul` end in the same epilogue, whose parts are
    optional:

    ```
    epilogue(y) = encode(clamp(y + decode(residual), clamp_min, clamp_max))
    ```

    With integer inputs, results are identical on every instruction set and
    thread count. With float inputs, the order of the sum is unspecified.
  }];
  let useDefaultAttributePrinterParser = 1;
}

def QKernel_EncodingAttr : AttrDef<QKernel_Dialect, "Encoding"> {
  let mnemonic = "encoding";
  let summary = "How an integer tensor stores real numbers";
  let description = [{
    The integers have 8 or 16 `bits`, and are unsigned if `max` exceeds the signed
    range. `divide` and `rounding` are as in `qgraph.quantize`.

    With the rounding `shift` or `double_shift`, a kernel's output comes from its
    integer sum alone, exactly as in `tosa.rescale`. The real factor from the sum
    to the output, computed in f64, becomes a 31-bit `multiplier` and a `shift`:

    ```
    half = 2^(shift - 1)
    half = half + (acc >= 0 ? 2^30 : -2^30)     (double_shift, if shift > 31)
    q    = ((acc * multiplier + half) >> shift) + zero_point
    ```

    `q` is then clamped to the encoded bounds of the clamp. Such a kernel has no
    residual, f32 bias or row scales. A quantize op does the same to dequantized
    integers, or to a sum of two that have one scale.
  }];
  let parameters = (ins "FloatAttr":$scale,
                        DefaultValuedParameter<"int64_t", "0">:$zero_point,
                        DefaultValuedParameter<"int64_t", "-128">:$min,
                        DefaultValuedParameter<"int64_t", "127">:$max,
                        DefaultValuedParameter<"unsigned", "8">:$bits,
                        DefaultValuedParameter<"bool", "false">:$divide,
                        DefaultValuedParameter<"qgraph::Rounding",
                            "qgraph::Rounding::Even">:$rounding);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isUnsigned() const { return !llvm::isIntN(getBits(), getMax()); }
    bool isFixedPoint() const { return qgraph::isFixedPoint(getRounding()); }
    float getScaleValue() const {
      return static_cast<float>(getScale().getValueAsDouble());
    }
  }];
}

def QKernel_EpilogueOpInterface : OpInterface<"EpilogueOpInterface"> {
  let cppNamespace = "::mlir::qkernel";
  let description = "A kernel that can add a residual, clamp and requantize.";
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getResidual">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getResidualMutable">,
    InterfaceMethod<"", "EncodingAttr", "getResidualEncodingAttr">,
    InterfaceMethod<"", "void", "setResidualEncodingAttr",
                    (ins "EncodingAttr":$encoding)>,
    InterfaceMethod<"", "::mlir::DenseF32ArrayAttr", "getClampAttr">,
    InterfaceMethod<"", "void", "setClampAttr",
                    (ins "::mlir::DenseF32ArrayAttr":$bounds)>,
    InterfaceMethod<"", "EncodingAttr", "getOutputEncodingAttr">,
    InterfaceMethod<"", "void", "setOutputEncodingAttr",
                    (ins "EncodingAttr":$encoding)>,
  ];
}

#endif // QGRAPH_DIALECT_QKERNELBASE_TD
