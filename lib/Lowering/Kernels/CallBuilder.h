//===- CallBuilder.h - The arguments of a kernel's call ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_KERNELS_CALLBUILDER_H
#define QGRAPH_LIB_LOWERING_KERNELS_CALLBUILDER_H

#include "qgraph/Dialect/QCall.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// Builds the structs of qrt/qrt.h, and the other arguments, for one kernel.
/// Wherever a tensor is null, the runtime is told that it is absent.
class CallBuilder : public Builder {
public:
  using EncodingAttr = qkernel::EncodingAttr;

  explicit CallBuilder(Operation *kernel) : Builder(kernel), kernel(kernel) {}

  /// An operand or a result, of which a part of the call touches its own part.
  qcall::CallArgument tensor(Value value, EncodingAttr encoding = nullptr);
  /// An operand that every part reads whole.
  qcall::CallArgument wholeTensor(Value value);

  Attribute i32(int64_t value) { return getI32IntegerAttr(int32_t(value)); }
  /// A `Struct`, which starts with its size.
  template <typename Struct>
  Attribute descriptor(SmallVector<NamedAttribute> fields) {
    fields.insert(fields.begin(), {"size", i32(sizeof(Struct))});
    return record(fields);
  }
  Attribute encoding(Value value, EncodingAttr encoding);
  template <typename OpT>
  Attribute window(OpT op, ArrayRef<int64_t> extents) {
    return record({{"kernel", pair(extents)},
                   {"stride", pair(op.getStrides())},
                   {"dilation", pair(op.getDilations())},
                   {"pad_before", pair(op.getPadding())},
                   {"pad_after", pair(op.getPadding().drop_front(2))}});
  }
  /// Describes the kernel's own residual, clamp and result, if it has them.
  Attribute epilogue(Value residual);
  Attribute rounding(EncodingAttr output);

  /// The runtime's `kind` of layer, from constants.
  qcall::LayerAttr denseLayer(StringRef kind, Attribute descriptor,
                              Value weight, Value scales, Value bias);
  qcall::LayerAttr packedLayer(ReconstructOp matrix);
  /// While `count` is not 0, layers take only these of their output channels.
  struct {
    int64_t first = 0, count = 0;
  } channels;

private:
  Attribute record(ArrayRef<NamedAttribute> fields) {
    return qcall::StructAttr::get(context, fields);
  }
  Attribute pair(ArrayRef<int64_t> values) {
    return getDenseI32ArrayAttr({int32_t(values[0]), int32_t(values[1])});
  }
  Attribute constant(Value value);
  Attribute constantByChannel(Value value);

  Operation *kernel;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_KERNELS_CALLBUILDER_H
