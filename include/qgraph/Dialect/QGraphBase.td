//===- QGraphBase.td - The qgraph dialect and its specs ----*- tablegen -*-===//

#ifndef QGRAPH_DIALECT_QGRAPHBASE_TD
#define QGRAPH_DIALECT_QGRAPHBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def QGraph_Dialect : Dialect {
  let name = "qgraph";
  let cppNamespace = "::mlir::qgraph";
  let summary = "Quantization annotations, and quantize and dequantize ops";
  let description = [{
    Annotations say which edges of a float graph to quantize and how. Conversion
    replaces them with `qgraph.quantize` and `qgraph.dequantize`. Unlike the
    upstream `quant` casts, such a pair never folds away.

    The dialect also owns these attributes on other ops:

    | Attribute | On | Meaning |
    |---|---|---|
    | `qgraph.name` | an argument or result | its name in tensor files |
    | `qgraph.aliases` | a result | the index of the argument that it overwrites |
    | `qgraph.center` | a cache of keys | the `center` of its [rows](#qgraphencode_rows-qgraphencoderowsop), until they are encoded |
    | `qgraph.logits` | a result | `true` or `false`: whether it is measured as logits, whatever its graph and values suggest |
    | `qgraph.weights` | a function | the names of its arguments that are weights |
    | `qgraph.layer` | a layer's main op | the layer's name |
    | `qgraph.decision` | a layer's main op | a [`#qgraph.decision`](#decisionattr), until conversion |
    | `qgraph.per_token` | a layer's main op | unless a rule matches it, it takes the scheme's per-token form; until conversion |
    | `qgraph.may_round` | a product | its operands had a `kernel` spec |
    | `qgraph.scheme` | a layer's main op | its scheme, where the Q/DQ form is also that of another, as `A8W4`'s is `W8A8`'s |
    | `qgraph.calibrated` | an annotation | the range that calibration gave it, so that another `range` is known to be set by hand |
    | `qgraph.quantized` | an argument or result | it is passed as integers; conversion adds its `scale` and `zero_point` |
    | `qgraph.rescaled` | the module | the channels that algorithms have rescaled, so that a report can do the same to its reference |
    | `qgraph.version` | the module | the format version |
    | `qgraph.expanded` | a module lowered to `linalg` | it runs as it stands, without being raised again |
    | `qgraph.programs` | a lowered module | its entry points and constants |
    | `qgraph.kernel` | a lowered function | the device of a generated kernel |
    | `qgraph.noalias` | a lowered function | its buffers do not overlap |
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The context's registry of type T, created on first use. Its constructor
    /// may take the context, but must not ask for another registry.
    template <typename T>
    T &getRegistry() {
      std::lock_guard<std::mutex> lock(registriesMutex);
      std::shared_ptr<void> &slot = registries[TypeID::get<T>()];
      if (!slot) {
        if constexpr (std::is_constructible_v<T, MLIRContext *>)
          slot = std::make_shared<T>(getContext());
        else
          slot = std::make_shared<T>();
      }
      return *static_cast<T *>(slot.get());
    }

  private:
    void registerAttributes();
    std::mutex registriesMutex;
    DenseMap<TypeID, std::shared_ptr<void>> registries;

  public:
  }];
}

def QGraph_Granularity : I32Enum<"Granularity", "what one scale covers", [
    I32EnumCase<"Tensor", 0, "tensor">,
    I32EnumCase<"Channel", 1, "channel">,
    I32EnumCase<"Token", 2, "token">,
    I32EnumCase<"Group", 3, "group">,
    I32EnumCase<"Kernel", 4, "kernel">]> {
  let cppNamespace = "::mlir::qgraph";
}

def QGraph_Rounding : I32EnumAttr<"Rounding", "where ties go", [
    I32EnumAttrCase<"Even", 0, "even">,
    I32EnumAttrCase<"Away", 1, "away">,
    I32EnumAttrCase<"Shift", 2, "shift">,
    I32EnumAttrCase<"DoubleShift", 3, "double_shift">]> {
  let cppNamespace = "::mlir::qgraph";
}

class QGraph_Attr<string name, string attrMnemonic>
    : AttrDef<QGraph_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def QGraph_SpecAttr : QGraph_Attr<"Spec", "spec"> {
  let summary = "A scale chosen from the values on the edge";
  let description = [{
    `storage` is `i8`, `ui8`, `i16` or `ui16`, and `[min, max]` lies within it.
    With `lo = min(lowest value, 0)` and `hi = max(highest value, 0)`, in f32:

    ```
    affine:     scale = (hi - lo) / (max - min)
                zero_point = clamp(min - roundeven(lo / scale))
    symmetric:  scale = max(-lo, hi) / ((max - min) / 2)
                zero_point = 0 if signed, else (min + max + 1) / 2
    ```

    With `power_of_two`, the scale is rounded up to one before the zero point is
    chosen. `rounding` goes to the `qgraph.quantize` op.

    A `group` spec makes a weight a packed matrix. Its storage is `ui8`, from 0 to
    `2^bits - 1`. Each channel has a scale for every `group_size` inputs, or one in
    all if that is 0. Once the codes are chosen, each scale is fitted to them by least
    squares, moving no value by more than a quarter of a step. Scales are f16 unless
    one is below 2^-20. `group_bits` gives each group a width of its own, in
    stored order, in place of `max`.

    A `kernel` spec is `i8` and dynamic, and leaves the rounding to the kernel that
    reads the edge. Conversion only marks its reader `qgraph.may_round`. The CPU's
    attention rounds if both its products are marked; all else stays float.

    No scale is below 2^-100. A `dynamic` spec finds its scale at run time. It is
    signed and symmetric, or for values that are never negative it is unsigned from
    0, with `scale = hi / max`. Otherwise activations are measured by `observer`,
    during calibration. Weights take their whole range, or under `mse` the part of
    it with the least squared error.
  }];
  let parameters = (ins
    "IntegerType":$storage, "int64_t":$min, "int64_t":$max,
    DefaultValuedParameter<"bool", "false">:$symmetric,
    DefaultValuedParameter<"Granularity", "Granularity::Tensor">:$granularity,
    DefaultValuedParameter<"bool", "false">:$dynamic,
    StringRefParameter<"", "\"minmax\"">:$observer,
    DefaultValuedParameter<"bool", "false">:$power_of_two,
    DefaultValuedParameter<"Rounding", "Rounding::Even">:$rounding,
    DefaultValuedParameter<"int64_t", "0">:$group_size,
    OptionalParameter<"DenseI32ArrayAttr">:$group_bits);
  let builders = [
    AttrBuilder<(ins "IntegerType":$storage, "int64_t":$min, "int64_t":$max,
                     "bool":$symmetric, "Granularity":$granularity,
                     "bool":$dynamic, "StringRef":$observer), [{
      return $_get($_ctxt, storage, min, max, symmetric, granularity, dynamic,
                   observer, false, Rounding::Even, 0, DenseI32ArrayAttr());
    }]>,
    AttrBuilder<(ins "IntegerType":$storage, "int64_t":$min, "int64_t":$max,
                     "bool":$symmetric, "Granularity":$granularity,
                     "bool":$dynamic, "StringRef":$observer,
                     "bool":$power_of_two, "Rounding":$rounding,
                     "int64_t":$group_size), [{
      return $_get($_ctxt, storage, min, max, symmetric, granularity, dynamic,
                   observer, power_of_two, rounding, group_size,
                   DenseI32ArrayAttr());
    }]>];
  let extraClassDeclaration = [{
    SpecAttr withObserver(StringRef observer) const;
  }];
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def QGraph_SharedSpecAttr : QGraph_Attr<"SharedSpec", "shared"> {
  let summary = "One scale with other sites";
  let description = [{
    Sharing is undirected and transitive. A group needs at least one plain or
    fixed spec, and all of those must be equal. Its range covers every member.
  }];
  let parameters = (ins ArrayRefParameter<"StringAttr">:$sites);
  let assemblyFormat = "`<` $sites `>`";
}

def QGraph_DerivedSpecAttr : QGraph_Attr<"DerivedSpec", "derived"> {
  let summary = "An int32 bias, whose scale is input scale times weight scale";
  let description = [{
    The zero point is 0. A bias is never clipped: if it would exceed 2^30, the
    weight scale of its channel is widened, with a warning.
  }];
  let parameters = (ins "StringAttr":$input, "StringAttr":$weight);
  let assemblyFormat = "`<` struct(params) `>`";
}

def QGraph_FixedSpecAttr : QGraph_Attr<"FixedSpec", "fixed"> {
  let summary = "A scale and zero point known in advance";
  let parameters = (ins "IntegerType":$storage, "int64_t":$min, "int64_t":$max,
                        "FloatAttr":$scale, "int64_t":$zero_point);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def QGraph_KeepFloatAttr : QGraph_Attr<"KeepFloat", "keep_float"> {
  let summary = "The decision not to quantize an edge";
  let description = [{
    `--quant-annotate` leaves a layer alone if any of its inputs carries this.
  }];
}

def QGraph_DecisionAttr : QGraph_Attr<"Decision", "decision"> {
  let summary = "What stage 1 decided for a layer";
  let description = [{
    ```mlir
    #qgraph.decision<scheme = "W8A8">
    #qgraph.decision<rule = "rule 1 (name head)", scheme = "A16W8">
    #qgraph.decision<scheme = "W8A8", reason = "it reads a float cache">
    #qgraph.decision<annotator = "linear">
    ```

    Older files hold this as text, in the strings `qgraph.decision` and
    `qgraph.reason`, which are still read.
  }];
  let parameters = (ins
    StringRefParameter<"the rule's description; empty for the default", [{""}]>:$rule,
    StringRefParameter<"the quant type that the rule gave", [{""}]>:$scheme,
    StringRefParameter<"the annotator that a callback ran instead", [{""}]>:$annotator,
    StringRefParameter<"why the layer stays float all the same", [{""}]>:$reason);
  let assemblyFormat = "`<` struct(params) `>`";
}

def QGraph_AnySpec : AnyAttrOf<[
  QGraph_SpecAttr, QGraph_SharedSpecAttr, QGraph_DerivedSpecAttr,
  QGraph_FixedSpecAttr, QGraph_KeepFloatAttr]>;

#endif // QGRAPH_DIALECT_QGRAPHBASE_TD
