//===- InvokeRuntime.cpp - Kernel ops as runtime calls --------------------===//

#include "Dialect/Common.h"
#include "Fuse/FuseClamp.h"
#include "Lowering/Lowering.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Schemes/Encodings.h"
#include "Targets/Offload/Accelerators.h"
#include "Targets/Offload/Offload.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "qrt/cpu.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qgraph {

using namespace qkernel;

MemRefType getBufferType(Value tensor) {
  return MemRefType::get(getShape(tensor), getElementTypeOrSelf(tensor));
}

Value getBuffer(OpBuilder &builder, Value tensor) {
  return bufferization::ToBufferOp::create(builder, tensor.getLoc(),
                                           getBufferType(tensor), tensor,
                                           /*read_only=*/true);
}

//===----------------------------------------------------------------------===//
// Descriptors
//===----------------------------------------------------------------------===//

static qrt_encoding describe(Value tensor, EncodingAttr encoding) {
  if (!encoding)
    return {tensor ? getRuntimeType(getElementTypeOrSelf(tensor)) : QRT_NONE, 1,
            0, -128, 127};
  qrt_dtype narrow = encoding.isUnsigned() ? QRT_U8 : QRT_I8;
  qrt_dtype wide = encoding.isUnsigned() ? QRT_U16 : QRT_I16;
  return {encoding.getBits() == 8 ? narrow : wide, encoding.getScaleValue(),
          int32_t(encoding.getZeroPoint()), int32_t(encoding.getMin()),
          int32_t(encoding.getMax())};
}

static int32_t describeRounding(EncodingAttr output) {
  if (!output)
    return 0;
  return (output.getDivide() ? QRT_ROUND_DIVIDE : 0) |
         (output.getRounding() == Rounding::Away ? QRT_ROUND_TIES_AWAY : 0);
}

static int32_t describeFlags(EpilogueOpInterface op) {
  return op->hasAttr(kNanToMinAttr)
             ? QRT_CPU_NAN_TO_MIN
             : describeRounding(op.getOutputEncodingAttr());
}

static qrt_epilogue describeEpilogue(EpilogueOpInterface op) {
  DenseF32ArrayAttr clamp = op.getClampAttr();
  return {describe(op.getResidual(), op.getResidualEncodingAttr()),
          clamp ? clamp[0] : -INFINITY, clamp ? clamp[1] : INFINITY,
          describe(op->getResult(0), op.getOutputEncodingAttr())};
}

static qrt_epilogue describeEpilogue(Value floatResidual, Value floatResult) {
  return {describe(floatResidual, nullptr), -INFINITY, INFINITY,
          describe(floatResult, nullptr)};
}

template <typename OpT>
static qrt_window describeWindow(OpT op, ArrayRef<int64_t> kernel) {
  qrt_window window = {};
  for (int i : {0, 1}) {
    window.kernel[i] = int32_t(kernel[i]);
    window.stride[i] = int32_t(op.getStrides()[i]);
    window.dilation[i] = int32_t(op.getDilations()[i]);
    window.pad_before[i] = int32_t(op.getPadding()[i]);
    window.pad_after[i] = int32_t(op.getPadding()[i + 2]);
  }
  return window;
}

namespace {
struct Call {
  StringRef callee;
  /// The inputs, then the op's results. A null tensor is absent.
  SmallVector<std::pair<Value, qrt_dtype>> tensors;
  /// The C struct, which has only 32-bit fields.
  SmallVector<int32_t> descriptor;
  ArrayAttr weights;

  template <typename Desc>
  Call &&with(Desc desc) && {
    desc.size = sizeof(Desc);
    descriptor.resize(sizeof(Desc) / sizeof(int32_t));
    std::memcpy(descriptor.data(), &desc, sizeof(Desc));
    return std::move(*this);
  }
};
} // namespace

/// A unit attribute stands for an absent tensor.
static Attribute getWeight(Builder &b, Value value) {
  return value ? value.getDefiningOp<arith::ConstantOp>().getValue()
               : Attribute(b.getUnitAttr());
}

template <typename OpT>
static ArrayAttr getWeights(OpT op) {
  Builder b(op);
  return b.getArrayAttr({getWeight(b, op.getWeight()),
                         getWeight(b, op.getWeightScales()),
                         getWeight(b, op.getBias())});
}

static ArrayAttr getWeights(ReconstructOp op) {
  Builder b(op);
  SmallVector<int32_t> groups;
  for (auto [bits, size] :
       llvm::zip_equal(op.getGroupBits(), op.getGroupSizes()))
    groups.append({bits, size});
  auto type =
      RankedTensorType::get({int64_t(groups.size()) / 2, 2}, b.getI32Type());
  return b.getArrayAttr({getWeight(b, op.getCodes()),
                         DenseElementsAttr::get(type, ArrayRef(groups)),
                         getWeight(b, op.getScales()),
                         getWeight(b, op.getZeroPoints()),
                         getWeight(b, op.getPermutation())});
}

static Call getCall(ReconstructOp op) {
  return {"reconstruct", {{op, QRT_F32}}, {}, getWeights(op)};
}

static Call getCall(RowsOp op) {
  return {"packed_rows",
          {{op.getIndices(), QRT_I64}, {op, QRT_F32}},
          {},
          getWeights(getPackedMatrix(op))};
}

static Call getCall(LinearOp op) {
  Value rowScales = op.getRowScales();
  qrt_linear_desc desc = {0, describe(op.getInput(), op.getInputEncodingAttr()),
                          rowScales ? 1 : 0, describeEpilogue(op),
                          describeFlags(op)};
  if (ReconstructOp matrix = getPackedMatrix(op))
    return Call{"packed_linear",
                {{op.getInput(), desc.input.dtype},
                 {rowScales, rowScales ? QRT_F32 : QRT_NONE},
                 {op.getBias(), op.getBias() ? QRT_F32 : QRT_NONE},
                 {op.getResidual(), desc.epilogue.residual.dtype},
                 {op.getResult(), desc.epilogue.output.dtype}},
                {},
                getWeights(matrix)}
        .with(desc);
  return Call{"linear",
              {{op.getInput(), desc.input.dtype},
               {rowScales, rowScales ? QRT_F32 : QRT_NONE},
               {op.getResidual(), desc.epilogue.residual.dtype},
               {op.getResult(), desc.epilogue.output.dtype}},
              {},
              getWeights(op)}
      .with(desc);
}

/// The weights of this call are a list with those of each matrix.
static Call getCall(MoeOp op) {
  Builder b(op);
  Value rowScales = op.getRowScales();
  qrt_linear_desc desc = {0, describe(op.getInput(), op.getInputEncodingAttr()),
                          rowScales ? 1 : 0, describeEpilogue(nullptr, op), 0};
  SmallVector<Attribute> matrices;
  bool isPacked = op.getWeights().front().getDefiningOp<ReconstructOp>();
  for (Value weight : op.getWeights())
    matrices.push_back(isPacked
                           ? getWeights(weight.getDefiningOp<ReconstructOp>())
                           : b.getArrayAttr({getWeight(b, weight),
                                             getWeight(b, op.getWeightScales()),
                                             b.getUnitAttr()}));
  return Call{isPacked ? kPackedMoe : kMoe,
              {{op.getInput(), desc.input.dtype},
               {rowScales, rowScales ? QRT_F32 : QRT_NONE},
               {op.getChoices(), QRT_I64},
               {op.getResult(), QRT_F32}},
              {},
              b.getArrayAttr(matrices)}
      .with(desc);
}

static Call getMatmulCall(const qrt_matmul_desc &desc, Value lhs, Value rhs,
                          Value residual, Value result) {
  return Call{"matmul",
              {{lhs, desc.lhs.dtype},
               {rhs, desc.rhs.dtype},
               {residual, desc.epilogue.residual.dtype},
               {result, desc.epilogue.output.dtype}},
              {},
              {}}
      .with(desc);
}

static Call getCall(PrefixMatmulOp op) {
  qrt_matmul_desc desc = {0,
                          describe(op.getLhs(), op.getLhsEncodingAttr()),
                          describe(op.getStored(), op.getRhsEncodingAttr()),
                          describeEpilogue(op.getResidual(), op),
                          describeRounding(op.getOutputEncodingAttr()),
                          QRT_RHS_PREFIX |
                              (op.getTransposed() ? QRT_RHS_TRANSPOSED : 0)};
  desc.epilogue.output = describe(op, op.getOutputEncodingAttr());
  return getMatmulCall(desc, op.getLhs(), op.getStored(), op.getResidual(), op);
}

static Call getCall(Conv2DOp op) {
  qrt_conv2d_desc desc = {
      0,
      describe(op.getInput(), op.getInputEncodingAttr()),
      describeWindow(op, getShape(op.getWeight()).slice(1, 2)),
      int32_t(op.getGroups()),
      describeEpilogue(op),
      describeFlags(op)};
  return Call{"conv2d",
              {{op.getInput(), desc.input.dtype},
               {op.getResidual(), desc.epilogue.residual.dtype},
               {op.getResult(), desc.epilogue.output.dtype}},
              {},
              getWeights(op)}
      .with(desc);
}

static Call getCall(MatmulOp op) {
  qrt_matmul_desc desc = {0,
                          describe(op.getLhs(), op.getLhsEncodingAttr()),
                          describe(op.getRhs(), op.getRhsEncodingAttr()),
                          describeEpilogue(op),
                          describeFlags(op),
                          0};
  return getMatmulCall(desc, op.getLhs(), op.getRhs(), op.getResidual(), op);
}

template <typename OpT>
static Call getPoolCall(OpT op, float divisor, EncodingAttr output) {
  qrt_pool2d_desc desc = {0,
                          describe(op.getInput(), op.getInputEncodingAttr()),
                          describeWindow(op, op.getKernel()),
                          divisor,
                          describe(op.getResult(), output),
                          describeRounding(output)};
  return Call{
      op->getName().stripDialect(),
      {{op.getInput(), desc.input.dtype}, {op.getResult(), desc.output.dtype}},
      {},
      {}}
      .with(desc);
}

static Call getCall(MaxPool2DOp op) {
  return getPoolCall(op, 1, op.getInputEncodingAttr());
}

static Call getCall(AvgPool2DOp op) {
  return getPoolCall(op, op.getDivisor().convertToFloat(),
                     op.getOutputEncodingAttr());
}

static Call getCall(LookupOp op) {
  return {"lookup",
          {{op.getInput(), QRT_I8}, {op.getTable(), QRT_I8}, {op, QRT_I8}},
          {},
          {}};
}

static Call getCall(QuantizeRowsOp op) {
  return {"quantize_rows",
          {{op.getInput(), QRT_F32},
           {op.getResult(), QRT_I8},
           {op.getScales(), QRT_F32}},
          {},
          {}};
}

static Call getCall(WeightQuantizeOp op) {
  Value weight = op.getWeight();
  return Call{"weight_quantize",
              {{weight, getRuntimeType(getElementTypeOrSelf(weight))},
               {op.getCodes(), QRT_I8},
               {op.getScales(), QRT_F32}},
              {},
              {}}
      .with(qrt_weight_quantize_desc{0, QRT_WEIGHT_ONLY_INT8, -1});
}

static Call getCall(QuantizeOp op) {
  qrt_convert_desc desc = {0, describe(op, getEncoding(op)),
                           describeRounding(getEncoding(op))};
  return Call{
      "quantize", {{op.getInput(), QRT_F32}, {op, desc.encoding.dtype}}, {}, {}}
      .with(desc);
}

static Call getCall(DequantizeOp op) {
  qrt_convert_desc desc = {0, describe(op.getInput(), getEncoding(op)), 0};
  return Call{"dequantize",
              {{op.getInput(), desc.encoding.dtype}, {op, QRT_F32}},
              {},
              {}}
      .with(desc);
}

static Call getCall(ObserveOp op) {
  return {"observe", {{op.getInput(), QRT_F32}}, {int32_t(op.getSite())}, {}};
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// With `device`, the call runs on the accelerator.
static void replaceWithInvoke(RewriterBase &rewriter, Operation *op, Call call,
                              DeviceCopies *device = nullptr) {
  Location loc = op->getLoc();
  ElementsAttr residentBias;
  if (device && call.callee == "packed_linear")
    if (Value bias = call.tensors[kPackedBias].first;
        bias && matchPattern(bias, m_Constant(&residentBias)))
      call.tensors[kPackedBias] = {nullptr, QRT_NONE};
  ReifiedRankedShapedTypeDims shapes;
  if (isa<QuantizeOp, DequantizeOp>(op))
    shapes = {tensor::getMixedSizes(rewriter, loc, op->getOperand(0))};
  else if (isa<ReconstructOp>(op))
    shapes.emplace_back(
        getAsIndexOpFoldResult(op->getContext(), getShape(op->getResult(0))));
  else if (op->getNumResults() != 0)
    (void)reifyResultShapes(rewriter, op, shapes);

  SmallVector<Value> buffers;
  SmallVector<int32_t> dtypes;
  for (auto [tensor, dtype] : call.tensors) {
    dtypes.push_back(dtype);
    if (tensor && tensor.getDefiningOp() != op) {
      buffers.push_back(device ? device->get(rewriter, tensor, dtype)
                               : getBuffer(rewriter, tensor));
    } else if (tensor) {
      ArrayRef<OpFoldResult> sizes =
          shapes[cast<OpResult>(tensor).getResultNumber()];
      buffers.push_back(
          memref::AllocOp::create(rewriter, loc, getBufferType(tensor),
                                  decomposeMixedValues(sizes).second));
    }
  }
  if (auto layer = op->getAttrOfType<StringAttr>("layer"))
    loc = NameLoc::get(layer, loc);
  InvokeOp::create(rewriter, loc, call.callee, buffers, dtypes, call.descriptor,
                   call.weights, /*on_device=*/device != nullptr, residentBias);
  SmallVector<Value> results;
  for (auto [type, buffer, dtype] :
       llvm::zip_equal(op->getResultTypes(),
                       ArrayRef(buffers).take_back(op->getNumResults()),
                       ArrayRef(dtypes).take_back(op->getNumResults())))
    results.push_back(device ? device->download(rewriter, buffer, dtype)
                             : bufferization::ToTensorOp::create(
                                   rewriter, loc, type, buffer,
                                   /*restrict=*/true, /*writable=*/true));

  rewriter.replaceOp(op, results);
}

void invokeRuntime(func::FuncOp function, const Accelerator *accelerator) {
  IRRewriter rewriter(function.getContext());
  DeviceCopies device;
  function.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<LinearOp, MoeOp, Conv2DOp, MatmulOp, PrefixMatmulOp, MaxPool2DOp,
              AvgPool2DOp, LookupOp, RowsOp, QuantizeRowsOp, QuantizeOp,
              DequantizeOp, WeightQuantizeOp, ObserveOp>([&](auto typed) {
          rewriter.setInsertionPoint(op);
          replaceWithInvoke(rewriter, op, getCall(typed),
                            accelerator && accelerator->runs(op) ? &device
                                                                 : nullptr);
        });
  });
  // Only other readers need the dense matrix.
  function.walk([&](ReconstructOp op) {
    rewriter.setInsertionPoint(op);
    if (op->use_empty())
      rewriter.eraseOp(op);
    else
      replaceWithInvoke(rewriter, op, getCall(op));
  });
}

} // namespace mlir::qgraph
