//===- Kernels.cpp - What each kernel op says about itself ----------------===//
//
// A kernel op has one struct here, and an `expand` in Lowering/Reference. No
// pass needs to know it by name.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Kernels/Kernels.h"
#include "Analysis/Constants.h"
#include "Analysis/Packed.h"
#include "Dialect/Common.h"
#include "Lowering/Kernels/CallBuilder.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "qgraph/Kernels.h"
#include "qrt/qrt.h"

namespace mlir::qgraph {

using qcall::KernelOpInterface, qcall::RuntimeCall;

static ReconstructOp asPacked(Value matrix) {
  return matrix.getDefiningOp<ReconstructOp>();
}

/// Null values pass.
static bool areStoredConstants(ValueRange values) {
  return llvm::all_of(values, [](Value value) {
    return !value ||
           (value.getDefiningOp<arith::ConstantOp>() && readConstant(value));
  });
}

template <typename OpT>
static StringRef whyNotConstantLayer(OpT op) {
  return areStoredConstants(
             {op.getWeight(), op.getWeightScales(), op.getBias()})
             ? ""
             : "its weight, scales and bias must be constants";
}

/// All axes of the first operand but its last.
static int64_t countRowAxes(Operation *op) {
  return std::max<int64_t>(getTensorType(op->getOperand(0)).getRank() - 1, 0);
}

template <typename OpT>
static Attribute describeLinear(CallBuilder &b, OpT op, Value residual,
                                qkernel::EncodingAttr output) {
  return b.descriptor<qrt_linear_desc>(
      {{"input", b.encoding(op.getInput(), op.getInputEncodingAttr())},
       {"has_row_scales", b.i32(op.getRowScales() ? 1 : 0)},
       {"epilogue", b.epilogue(residual)},
       {"rounding", b.rounding(output)}});
}

template <typename OpT>
static RuntimeCall callMatmul(CallBuilder &b, OpT op, Value rhs,
                              qkernel::EncodingAttr residual, int32_t layout) {
  Attribute descriptor = b.descriptor<qrt_matmul_desc>(
      {{"lhs", b.encoding(op.getLhs(), op.getLhsEncodingAttr())},
       {"rhs", b.encoding(rhs, op.getRhsEncodingAttr())},
       {"epilogue", b.epilogue(op.getResidual())},
       {"rounding", b.rounding(op.getOutputEncodingAttr())},
       {"rhs_layout", b.i32(layout)}});
  return {"matmul",
          {descriptor, b.tensor(op.getLhs(), op.getLhsEncodingAttr()),
           b.tensor(rhs, op.getRhsEncodingAttr()),
           b.tensor(op.getResidual(), residual),
           b.tensor(op, op.getOutputEncodingAttr())}};
}

template <typename OpT>
static RuntimeCall callPool(CallBuilder &b, OpT op, StringRef callee,
                            float divisor, qkernel::EncodingAttr output) {
  Attribute descriptor = b.descriptor<qrt_pool2d_desc>(
      {{"input", b.encoding(op.getInput(), op.getInputEncodingAttr())},
       {"window", b.window(op, op.getKernel())},
       {"divisor", b.getF32FloatAttr(divisor)},
       {"output", b.encoding(op, output)},
       {"rounding", b.rounding(output)}});
  return {callee,
          {descriptor, b.tensor(op.getInput(), op.getInputEncodingAttr()),
           b.tensor(op, output)}};
}

namespace {
/// What a kernel has unless it says otherwise.
template <typename OpT>
struct Kernel {
  using Op = OpT;
  static constexpr bool kHasReference = true;
  static StringRef whyUnusable(Op) { return ""; }
  static RuntimeCall call(CallBuilder &, Op) { return {}; }
  static qcall::Weights getWeights(Op) { return {}; }
  static int64_t countIndependentAxes(Op) { return 0; }
};

/// Its first axis counts samples.
template <typename OpT>
struct BatchedKernel : Kernel<OpT> {
  static int64_t countIndependentAxes(OpT) { return 1; }
};

/// It works on each row alone.
template <typename OpT>
struct RowKernel : Kernel<OpT> {
  static int64_t countIndependentAxes(OpT op) { return countRowAxes(op); }
};

struct LinearKernel : Kernel<qkernel::LinearOp> {
  static StringRef whyUnusable(Op op) {
    if (asPacked(op.getWeight()))
      return "";
    if (op.getRowScales() && !op.getWeightScales())
      return "its f32 weight must come from qgraph.reconstruct";
    return whyNotConstantLayer(op);
  }
  static RuntimeCall call(CallBuilder &b, Op op) {
    Attribute descriptor =
        describeLinear(b, op, op.getResidual(), op.getOutputEncodingAttr());
    auto input = b.tensor(op.getInput(), op.getInputEncodingAttr());
    auto rowScales = b.tensor(op.getRowScales());
    auto residual = b.tensor(op.getResidual(), op.getResidualEncodingAttr());
    auto result = b.tensor(op, op.getOutputEncodingAttr());
    if (ReconstructOp matrix = asPacked(op.getWeight()))
      return {"packed_linear",
              {b.packedLayer(matrix), descriptor, input, rowScales,
               b.wholeTensor(op.getBias()), residual, result}};
    return {"linear",
            {b.denseLayer("linear", descriptor, op.getWeight(),
                          op.getWeightScales(), op.getBias()),
             input, rowScales, residual, result}};
  }
  static qcall::Weights getWeights(Op op) {
    return {{op.getWeight()}, op.getWeightScales()};
  }
  /// Each slice unpacks a packed matrix again, which only a prompt's hundreds
  /// of rows make up for. With floats, their number also orders the sums.
  static int64_t countIndependentAxes(Op op) {
    bool isWhole = asPacked(op.getWeight()) &&
                   (op.getType().hasStaticShape() || !op.getRowScales());
    return isWhole ? 0 : countRowAxes(op);
  }
};

struct MoeKernel : Kernel<qkernel::MoeOp> {
  static StringRef whyUnusable(Op op) {
    if (llvm::all_of(op.getWeights(), asPacked))
      return "";
    if (op.getWeights().size() > 1 ||
        (op.getRowScales() && !op.getWeightScales()))
      return "its f32 weights must come from qgraph.reconstruct";
    return areStoredConstants({op.getWeights().front(), op.getWeightScales()})
               ? ""
               : "its weights and scales must be constants";
  }
  /// Each expert is a layer of its own.
  static RuntimeCall call(CallBuilder &b, Op op) {
    Attribute descriptor = describeLinear(b, op, nullptr, nullptr);
    SmallVector<Attribute> experts;
    int64_t count = getShape(op).back();
    for (Value matrix : op.getWeights()) {
      for (int64_t first = 0; first < getShape(matrix)[0]; first += count) {
        b.channels = {first, count};
        experts.push_back(asPacked(matrix)
                              ? b.packedLayer(asPacked(matrix))
                              : b.denseLayer("linear", descriptor, matrix,
                                             op.getWeightScales(), nullptr));
      }
    }
    return {
        "moe",
        {b.getArrayAttr(experts), b.getI64IntegerAttr(int64_t(experts.size())),
         descriptor, b.tensor(op.getInput(), op.getInputEncodingAttr()),
         b.tensor(op.getRowScales()), b.tensor(op.getChoices()), b.tensor(op)}};
  }
  static qcall::Weights getWeights(Op op) {
    return {op.getWeights(), op.getWeightScales()};
  }
};

struct Conv2DKernel : BatchedKernel<qkernel::Conv2DOp> {
  static StringRef whyUnusable(Op op) { return whyNotConstantLayer(op); }
  static RuntimeCall call(CallBuilder &b, Op op) {
    Attribute descriptor = b.descriptor<qrt_conv2d_desc>(
        {{"input", b.encoding(op.getInput(), op.getInputEncodingAttr())},
         {"window", b.window(op, getShape(op.getWeight()).slice(1, 2))},
         {"groups", b.i32(int64_t(op.getGroups()))},
         {"epilogue", b.epilogue(op.getResidual())},
         {"rounding", b.rounding(op.getOutputEncodingAttr())}});
    return {"conv2d",
            {b.denseLayer("conv2d", descriptor, op.getWeight(),
                          op.getWeightScales(), op.getBias()),
             b.tensor(op.getInput(), op.getInputEncodingAttr()),
             b.tensor(op.getResidual(), op.getResidualEncodingAttr()),
             b.tensor(op, op.getOutputEncodingAttr())}};
  }
  static qcall::Weights getWeights(Op op) {
    return {{op.getWeight()}, op.getWeightScales()};
  }
};

struct MatmulKernel : BatchedKernel<qkernel::MatmulOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return callMatmul(b, op, op.getRhs(), op.getResidualEncodingAttr(), 0);
  }
};

struct PrefixMatmulKernel : BatchedKernel<qkernel::PrefixMatmulOp> {
  static constexpr bool kHasReference = false;
  static RuntimeCall call(CallBuilder &b, Op op) {
    return callMatmul(b, op, op.getStored(), nullptr,
                      QRT_RHS_PREFIX |
                          (op.getTransposed() ? QRT_RHS_TRANSPOSED : 0));
  }
};

struct AttentionKernel : Kernel<qkernel::AttentionOp> {
  static constexpr bool kHasReference = false;
  static RuntimeCall call(CallBuilder &b, Op op) {
    qkernel::EncodingAttr output = op.getOutputEncodingAttr();
    qkernel::EncodingAttr queries = op.getQueryEncodingAttr();
    qkernel::EncodingAttr values = op.getValueEncodingAttr();
    SmallVector<Value> biases = op.getBiases();
    SmallVector<int32_t> repeats(op.getBiasRepeats());
    biases.resize(2);
    repeats.resize(2);
    Attribute descriptor = b.descriptor<qrt_attention_desc>(
        {{"scale", op.getScaleAttr()},
         {"cap", op.getCapAttr()},
         {"hidden", op.getHiddenAttr()},
         {"key_bits", op.getKeyBitsAttr()},
         {"value_bits", op.getValueBitsAttr()},
         {"bias_repeats", b.getDenseI32ArrayAttr(repeats)},
         {"bounds_repeats", op.getBoundsRepeatsAttr()},
         {"output", b.encoding(op, output)},
         {"rounding", b.rounding(output)},
         {"product_bits", b.i32(op.getMayRound() ? 8 : 0)},
         {"query_zero_point", b.i32(queries ? queries.getZeroPoint() : 0)},
         {"value_scale", values ? values.getScale() : b.getF32FloatAttr(1)}});
    return {"attention",
            {descriptor, b.tensor(op.getQueries(), queries),
             b.tensor(op.getKeys()), b.tensor(op.getValues()),
             b.tensor(biases[0]), b.tensor(biases[1]), b.tensor(op.getBounds()),
             b.tensor(op, output)}};
  }
};

struct MaxPoolKernel : BatchedKernel<qkernel::MaxPool2DOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return callPool(b, op, "max_pool2d", 1, op.getInputEncodingAttr());
  }
};

struct AvgPoolKernel : BatchedKernel<qkernel::AvgPool2DOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return callPool(b, op, "avg_pool2d", op.getDivisor().convertToFloat(),
                    op.getOutputEncodingAttr());
  }
};

struct LookupKernel : RowKernel<qkernel::LookupOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {
        "lookup",
        {b.tensor(op.getInput()), b.wholeTensor(op.getTable()), b.tensor(op)}};
  }
};

struct RowsKernel : Kernel<qkernel::RowsOp> {
  static StringRef whyUnusable(Op op) {
    return asPacked(op.getTable())
               ? ""
               : "its f32 weight must come from qgraph.reconstruct";
  }
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {"packed_rows",
            {b.packedLayer(asPacked(op.getTable())), b.tensor(op.getIndices()),
             b.tensor(op)}};
  }
};

struct QuantizeRowsKernel : RowKernel<qkernel::QuantizeRowsOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {"quantize_rows",
            {b.tensor(op.getInput()), b.tensor(op.getResult()),
             b.tensor(op.getScales())}};
  }
};

struct ObserveKernel : Kernel<qkernel::ObserveOp> {
  static constexpr bool kHasReference = false;
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {kObserveSymbol,
            {b.getI64IntegerAttr(op.getSite()), b.tensor(op.getInput())},
            /*isExternal=*/true};
  }
};

struct QuantizeKernel : RowKernel<QuantizeOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    qkernel::EncodingAttr encoding = getEncoding(op);
    if (!encoding || encoding.isFixedPoint())
      return {};
    return {
        "quantize",
        {b.descriptor<qrt_convert_desc>({{"encoding", b.encoding(op, encoding)},
                                         {"rounding", b.rounding(encoding)}}),
         b.tensor(op.getInput()), b.tensor(op, encoding)}};
  }
};

struct DequantizeKernel : RowKernel<DequantizeOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    qkernel::EncodingAttr encoding = getEncoding(op);
    if (!encoding)
      return {};
    return {"dequantize",
            {b.descriptor<qrt_convert_desc>(
                 {{"encoding", b.encoding(op.getInput(), encoding)},
                  {"rounding", b.i32(0)}}),
             b.tensor(op.getInput(), encoding), b.tensor(op)}};
  }
};

struct ReconstructKernel : Kernel<ReconstructOp> {
  static StringRef whyUnusable(Op op) {
    if (!areStoredConstants(op->getOperands()))
      return "the parts of its packed matrix must be constants";
    if (!findColumns(op))
      return "the permutation of its packed matrix must name each column once";
    return "";
  }
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {"reconstruct", {b.packedLayer(op), b.tensor(op)}};
  }
};

struct WeightQuantizeKernel : Kernel<WeightQuantizeOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {"weight_quantize",
            {b.descriptor<qrt_weight_quantize_desc>(
                 {{"algorithm", b.i32(QRT_WEIGHT_ONLY_INT8)},
                  {"group_size", b.i32(-1)}}),
             b.tensor(op.getWeight()), b.tensor(op.getCodes()),
             b.tensor(op.getScales())}};
  }
};

struct EncodeRowsKernel : RowKernel<EncodeRowsOp> {
  static RuntimeCall call(CallBuilder &b, Op op) {
    return {"encode_rows",
            {b.descriptor<qrt_coded_rows_desc>({{"bits", op.getBitsAttr()}}),
             b.tensor(op.getInput()), b.tensor(op)}};
  }
};

/// Answers the interface from one of the structs above.
template <typename K, typename Op = typename K::Op>
struct KernelModel : KernelOpInterface::ExternalModel<KernelModel<K>, Op> {
  StringRef whyUnusable(Operation *op) const {
    return K::whyUnusable(cast<Op>(op));
  }
  bool hasReference(Operation *) const { return K::kHasReference; }
  SmallVector<Value> buildReference(Operation *op,
                                    ImplicitLocOpBuilder &builder) const {
    if constexpr (K::kHasReference)
      return {expand(builder, cast<Op>(op))};
    return {};
  }
  RuntimeCall getRuntimeCall(Operation *op) const {
    CallBuilder builder(op);
    return K::call(builder, cast<Op>(op));
  }
  qcall::Weights getKernelWeights(Operation *op) const {
    return K::getWeights(cast<Op>(op));
  }
  int64_t countIndependentAxes(Operation *op) const {
    return K::countIndependentAxes(cast<Op>(op));
  }
};
} // namespace

template <typename Dialect, typename... Kernels>
static void attachModels(MLIRContext *context, Dialect *) {
  (Kernels::Op::template attachInterface<KernelModel<Kernels>>(*context), ...);
}

void registerKernelModels(DialectRegistry &registry) {
  registry.addExtension(
      +attachModels<qkernel::QKernelDialect, LinearKernel, MoeKernel,
                    Conv2DKernel, MatmulKernel, PrefixMatmulKernel,
                    AttentionKernel, MaxPoolKernel, AvgPoolKernel, LookupKernel,
                    RowsKernel, QuantizeRowsKernel, ObserveKernel>);
  registry.addExtension(+attachModels<QGraphDialect, QuantizeKernel,
                                      DequantizeKernel, Kernel<DynamicScaleOp>,
                                      ReconstructKernel, WeightQuantizeKernel,
                                      EncodeRowsKernel, Kernel<DecodeRowsOp>>);
}

std::optional<std::string> whyNotExpandable(Operation *op) {
  auto kernel = dyn_cast<KernelOpInterface>(op);
  if (!kernel)
    return std::nullopt;
  StringRef reason = kernel.hasReference() ? kernel.whyUnusable()
                                           : "it is internal to lowering";
  return reason.empty() ? std::nullopt : std::optional(reason.str());
}

LogicalResult verifyKernelsAreUsable(Operation *root) {
  WalkResult result = root->walk([](KernelOpInterface op) -> WalkResult {
    if (StringRef reason = op.whyUnusable(); !reason.empty())
      return op.emitOpError("cannot be lowered: ") << reason;
    return success();
  });
  return failure(result.wasInterrupted());
}

qcall::Weights getKernelWeights(Operation *op) {
  auto kernel = dyn_cast<KernelOpInterface>(op);
  return kernel ? kernel.getKernelWeights() : qcall::Weights();
}

ReconstructOp getPackedWeight(Operation *op) {
  SmallVector<Value> matrices = getKernelWeights(op).matrices;
  return matrices.empty() ? nullptr : asPacked(matrices.front());
}

SmallVector<qkernel::EncodingAttr> getEncodings(Operation *kernel) {
  SmallVector<qkernel::EncodingAttr> encodings;
  for (NamedAttribute attribute : kernel->getAttrs())
    if (auto encoding = dyn_cast<qkernel::EncodingAttr>(attribute.getValue()))
      encodings.push_back(encoding);
  return encodings;
}

void expandKernel(Operation *kernel) {
  ImplicitLocOpBuilder b(kernel->getLoc(), kernel);
  SmallVector<Value> results =
      cast<KernelOpInterface>(kernel).buildReference(b);
  for (auto [old, value] : llvm::zip_equal(kernel->getResults(), results))
    old.replaceAllUsesWith(
        b.createOrFold<tensor::CastOp>(old.getType(), value));
  kernel->erase();
}

void expandConversions(Operation *root,
                       function_ref<bool(Operation *)> isKept) {
  SmallVector<Operation *> work;
  root->walk([&](KernelOpInterface op) {
    if (isa<QGraphDialect>(op->getDialect()) && !(isKept && isKept(op)))
      work.push_back(op);
  });
  // Backwards, so that a quantize still sees the dequantize ops before it.
  llvm::for_each(llvm::reverse(work), expandKernel);
}

} // namespace mlir::qgraph
