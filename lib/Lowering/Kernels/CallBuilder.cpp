//===- CallBuilder.cpp - The arguments of a kernel's call -----------------===//

#include "Lowering/Kernels/CallBuilder.h"
#include "Fuse/Fuse.h"
#include "Lowering/Calls/Program.h"
#include "qrt/cpu.h"

namespace mlir::qgraph {

/// Tensors are signless, and their encoding says if they are unsigned.
static Type getSignedElement(Value tensor, qkernel::EncodingAttr encoding) {
  if (!encoding || !encoding.isUnsigned())
    return getElementTypeOrSelf(tensor);
  return IntegerType::get(tensor.getContext(), encoding.getBits(),
                          IntegerType::Unsigned);
}

qcall::CallArgument CallBuilder::tensor(Value value, EncodingAttr encoding) {
  if (!value)
    return getUnitAttr();
  qcall::Access access = value.getDefiningOp() == kernel ? qcall::Access::Write
                                                         : qcall::Access::Read;
  return {getAttr<qcall::BufferAttr>(access, getSignedElement(value, encoding)),
          value};
}

qcall::CallArgument CallBuilder::wholeTensor(Value value) {
  if (!value)
    return getUnitAttr();
  return {getAttr<qcall::BufferAttr>(qcall::Access::ReadAll,
                                     getElementTypeOrSelf(value)),
          value};
}

Attribute CallBuilder::encoding(Value value, EncodingAttr encoding) {
  qrt_dtype dtype =
      value ? getRuntimeType(getSignedElement(value, encoding)) : QRT_NONE;
  return record(
      {{"dtype", i32(dtype)},
       {"scale", getF32FloatAttr(encoding ? encoding.getScaleValue() : 1)},
       {"zero_point", i32(encoding ? encoding.getZeroPoint() : 0)},
       {"min", i32(encoding ? encoding.getMin() : -128)},
       {"max", i32(encoding ? encoding.getMax() : 127)}});
}

Attribute CallBuilder::epilogue(Value residual) {
  auto op = dyn_cast<qkernel::EpilogueOpInterface>(kernel);
  DenseF32ArrayAttr clamp = op ? op.getClampAttr() : nullptr;
  auto output = kernel->getAttrOfType<EncodingAttr>("output_encoding");
  return record(
      {{"residual",
        encoding(residual, op ? op.getResidualEncodingAttr() : nullptr)},
       {"clamp_min", getF32FloatAttr(clamp ? clamp[0] : -INFINITY)},
       {"clamp_max", getF32FloatAttr(clamp ? clamp[1] : INFINITY)},
       {"output", encoding(kernel->getResult(0), output)}});
}

Attribute CallBuilder::rounding(EncodingAttr output) {
  if (!output)
    return i32(kernel->hasAttr(kNanToMinAttr) ? QRT_CPU_NAN_TO_MIN : 0);
  return i32(
      (output.getDivide() ? QRT_ROUND_DIVIDE : 0) |
      (output.getRounding() == Rounding::Away ? QRT_ROUND_TIES_AWAY : 0));
}

Attribute CallBuilder::constant(Value value) {
  return value ? value.getDefiningOp<arith::ConstantOp>().getValue()
               : Attribute(getUnitAttr());
}

Attribute CallBuilder::constantByChannel(Value value) {
  if (!value || channels.count == 0)
    return constant(value);
  return getAttr<qcall::RowsAttr>(channels.first, channels.count,
                                  cast<ElementsAttr>(constant(value)));
}

qcall::LayerAttr CallBuilder::denseLayer(StringRef kind, Attribute descriptor,
                                         Value weight, Value scales,
                                         Value bias) {
  return getAttr<qcall::LayerAttr>(
      kind, getArrayAttr({descriptor, constantByChannel(weight),
                          constantByChannel(scales), constantByChannel(bias)}));
}

qcall::LayerAttr CallBuilder::packedLayer(ReconstructOp matrix) {
  SmallVector<int32_t> groups;
  for (auto [bits, size] :
       llvm::zip_equal(matrix.getGroupBits(), matrix.getGroupSizes()))
    groups.append({bits, size});
  auto type =
      RankedTensorType::get({int64_t(groups.size()) / 2, 2}, getI32Type());
  return getAttr<qcall::LayerAttr>(
      "packed", getArrayAttr({descriptor<qrt_packed_desc>({}),
                              constantByChannel(matrix.getCodes()),
                              DenseElementsAttr::get(type, ArrayRef(groups)),
                              constantByChannel(matrix.getScales()),
                              constantByChannel(matrix.getZeroPoints()),
                              constant(matrix.getPermutation())}));
}

} // namespace mlir::qgraph
