//===- QCallOps.td - The qcall dialect ---------------------*- tablegen -*-===//

#ifndef QGRAPH_DIALECT_QCALLOPS_TD
#define QGRAPH_DIALECT_QCALLOPS_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def QCall_Dialect : Dialect {
  let name = "qcall";
  let cppNamespace = "::mlir::qcall";
  let summary = "Calls of a runtime, on buffers";
  let description = [{
    These ops exist only between the passes of stage 5, and may change in any
    release. A buffer is dense, and lies on the host unless its memory space is
    `#qcall.device`.
  }];
  let useDefaultAttributePrinterParser = 1;
}

class QCall_Attr<string name, string attrMnemonic, string text>
    : AttrDef<QCall_Dialect, name> {
  let mnemonic = attrMnemonic;
  let summary = text;
}

def QCall_Access : I32EnumAttr<"Access", "how a call uses a buffer", [
    I32EnumAttrCase<"ReadAll", 0, "read_all">, I32EnumAttrCase<"Read", 1, "read">,
    I32EnumAttrCase<"Write", 2, "write">]> {
  let cppNamespace = "::mlir::qcall";
  let genSpecializedAttr = 0;
}

def QCall_DeviceAttr
    : QCall_Attr<"Device", "device", "The memory of an accelerator">;

def QCall_BufferAttr : QCall_Attr<"Buffer", "buffer", "How a call uses its next buffer"> {
  let description = [{
    A part of a call that is cut will `read` or `write` only its own part of the
    buffer, or may `read_all` of it. The type tells unsigned integers apart.
  }];
  let parameters = (ins EnumParameter<QCall_Access>:$access, "Type":$element);
  let assemblyFormat = "`<` $access `,` $element `>`";
}

def QCall_StructAttr : QCall_Attr<"Struct", "struct", "A struct of qrt/qrt.h"> {
  let description = [{
    The fields are in the order of C. Each is an `i32`, an `f32`, an array of `i32`
    or a struct. A first field named `size` must count the bytes of all.
  }];
  let parameters = (ins ArrayRefParameter<"NamedAttribute">:$fields);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Its integers and floats, as they lie in memory.
    SmallVector<Attribute> getScalars() const;
  }];
}

def QCall_RowsAttr : QCall_Attr<"Rows", "rows", "Some rows of a constant"> {
  let parameters = (ins "int64_t":$first, "int64_t":$count, "ElementsAttr":$tensor);
  let assemblyFormat = "`<` $first `,` $count `of` $tensor `>`";
  let genVerifyDecl = 1;
}

def QCall_LayerAttr : QCall_Attr<"Layer", "layer", "Weights that the runtime prepares once"> {
  let description = [{
    The runtime's `KIND_prepare` gets the `arguments`: structs, constants, rows of
    constants, and `unit` for a null pointer. Equal layers are prepared once.
  }];
  let parameters = (ins StringRefParameter<>:$kind, "ArrayAttr":$arguments);
  let assemblyFormat = "`<` $kind `,` $arguments `>`";
  let genVerifyDecl = 1;
}

def QCall_KernelOpInterface : OpInterface<"KernelOpInterface"> {
  let cppNamespace = "::mlir::qcall";
  let description = "All that stage 5 needs to know of an op on quantized tensors.";
  let methods = [
    InterfaceMethod<"Why its operands allow no expansion and no call, or empty.",
                    "::llvm::StringRef", "whyUnusable">,
    InterfaceMethod<"Whether it can be expanded.", "bool", "hasReference">,
    InterfaceMethod<"Builds its results from upstream ops and conversions.",
                    "::llvm::SmallVector<::mlir::Value>", "buildReference",
                    (ins "::mlir::ImplicitLocOpBuilder &":$builder)>,
    InterfaceMethod<"Its call, which has no callee if no runtime has one.",
                    "::mlir::qcall::RuntimeCall", "getRuntimeCall">,
    InterfaceMethod<"What it multiplies its first operand by.",
                    "::mlir::qcall::Weights", "getKernelWeights">,
    InterfaceMethod<"How many leading axes its call may be cut along.",
                    "int64_t", "countIndependentAxes">];
}

class QCall_Op<string mnemonic, string text, list<Trait> traits = []>
    : Op<QCall_Dialect, mnemonic,
         !listconcat(traits, [MemoryEffects<[MemRead, MemWrite]>])> {
  let summary = text;
  let hasVerifier = 1;
}

def QCall_InvokeOp : QCall_Op<"invoke", "Calls a function of the runtime"> {
  let description = [{
    After its context, the function gets a C argument for each of `arguments`:

    | Attribute | C argument |
    |---|---|
    | `#qcall.buffer` | The next of `buffers`, as a `qrt_tensor *` |
    | `#qcall.struct` | A pointer to it |
    | `#qcall.layer`, or an array of them | The prepared `qrt_layer *`, or an array of them |
    | A constant tensor | Its copy on the accelerator, which is made once |
    | An `i64`; `unit` | That number; a null pointer |

    The callee lacks the runtime's prefix, unless it is `external`: a function of the
    program that runs the model. The call may be cut along any one of its
    first `independent_axes`.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyMemRef>:$buffers,
                       ArrayAttr:$arguments, UnitAttr:$on_device, UnitAttr:$external,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$independent_axes);
  let assemblyFormat = "$callee `(` $buffers `)` $arguments attr-dict `:` type($buffers)";
  let extraClassDeclaration = [{
    /// One for each buffer.
    SmallVector<BufferAttr> getUses();
  }];
}

def QCall_LaunchOp : QCall_Op<"launch", "Runs a generated kernel on `count` rows",
                              [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let description = [{
    `item_cost` is the work of a row on the host, and its threads on a GPU. With
    `uses`, one for each buffer, the launch may be cut into ranges of rows.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$count, Index:$item_cost,
      Variadic<AnyType>:$arguments,
      OptionalAttr<TypedArrayAttrBase<QCall_BufferAttr, "uses of buffers">>:$uses);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` `rows` $count `cost` $item_cost attr-dict
    (`:` type($arguments)^)?
  }];
}

def QCall_TransferOp : QCall_Op<"transfer", "Copies between host and accelerator"> {
  let arguments = (ins AnyMemRef:$source, AnyMemRef:$target, TypeAttr:$element);
  let assemblyFormat =
      "$element $source `to` $target attr-dict `:` type($source) `to` type($target)";
}

def QCall_OutputOp : QCall_Op<"output", "Hands a result to the caller"> {
  let description = "With `copy`, the buffer is freed before the caller reads it.";
  let arguments = (ins AnyMemRef:$buffer, ConfinedAttr<I64Attr, [IntNonNegative]>:$index,
                       UnitAttr:$copy);
  let assemblyFormat = "$index `,` $buffer attr-dict `:` type($buffer)";
}

def QCall_ArenaOp : QCall_Op<"arena", "The context's memory for one run"> {
  let arguments = (ins I64:$bytes);
  let results = (outs MemRefRankOf<[I8], [1]>:$result);
  let assemblyFormat = "$bytes attr-dict `:` type($result)";
}

def QCall_YieldOp : Op<QCall_Dialect, "yield", [Pure, ReturnLike, Terminator, HasParent<"SlicesOp">]> {
  let summary = "Ends a slice";
  let assemblyFormat = "attr-dict";
}

def QCall_SlicesOp : QCall_Op<"slices", "Runs its calls on a few parts at a time",
                              [AttrSizedOperandSegments, NoRegionArguments,
                               SingleBlockImplicitTerminator<"YieldOp">]> {
  let description = [{
    Each call has `parts` independent parts, such as samples, heads or rows, or 1
    `times` the one dynamic size of each buffer that is cut. All calls
    run on up to `step` parts for each thread, and then on the next ones, so that what
    they pass on stays in the cache. The `outer` buffers are whole. Of any other,
    each slice uses only the start.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$parts, Optional<Index>:$times,
                       ConfinedAttr<I64Attr, [IntPositive]>:$step,
                       Variadic<AnyMemRef>:$outer);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $parts (`times` $times^)? `step` $step (`outer` `(` $outer^ `:` type($outer) `)`)?
    $region attr-dict
  }];
}

#endif // QGRAPH_DIALECT_QCALLOPS_TD
