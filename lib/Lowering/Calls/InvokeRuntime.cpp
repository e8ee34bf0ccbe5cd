//===- InvokeRuntime.cpp - Kernel ops as calls and transfers --------------===//

#include "Lowering/Kernels/Kernels.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_INVOKERUNTIME
#include "qgraph/LoweringPasses.h.inc"

/// Copies `source` into a new buffer in the other memory.
static Value transfer(ImplicitLocOpBuilder &b, Value source, Type element) {
  Value target = memref::AllocOp::create(
      b, getBufferType(source, !qcall::isOnDevice(source)),
      decomposeMixedValues(memref::getMixedSizes(b, b.getLoc(), source))
          .second);
  qcall::TransferOp::create(b, source, target, element);
  return target;
}

/// A new buffer for a result of a kernel.
static Value allocateResult(ImplicitLocOpBuilder &b, OpResult result,
                            bool onDevice) {
  Operation *kernel = result.getOwner();
  MemRefType type = getBufferType(result, onDevice);
  SmallVector<Value> sizes;
  if (!type.hasStaticShape()) {
    // A conversion has the shape of its input.
    ReifiedRankedShapedTypeDims shapes;
    if (failed(reifyResultShapes(b, kernel, shapes)))
      shapes = {tensor::getMixedSizes(b, b.getLoc(), kernel->getOperand(0))};
    sizes = decomposeMixedValues(shapes[result.getResultNumber()]).second;
  }
  return memref::AllocOp::create(b, type, sizes);
}

namespace {
class InvokeRuntimePass : public impl::InvokeRuntimeBase<InvokeRuntimePass> {
  void runOnEntry(func::FuncOp function) override {
    if (failed(verifyKernelsAreUsable(function)))
      return signalPassFailure();
    deviceBuffers.clear();
    function.walk([&](qcall::KernelOpInterface kernel) {
      if (!isa<ReconstructOp>(kernel) && failed(replace(kernel)))
        signalPassFailure();
    });
    // The kernels read packed matrices as they are. Only other ops need them
    // dense.
    function.walk([&](ReconstructOp matrix) {
      if (matrix->use_empty())
        matrix.erase();
      else if (failed(replace(cast<qcall::KernelOpInterface>(*matrix))))
        signalPassFailure();
    });
  }

  LogicalResult replace(qcall::KernelOpInterface kernel) {
    qcall::RuntimeCall call = kernel.getRuntimeCall();
    if (call.callee.empty())
      return kernel.emitOpError("has no call in the runtime; expand it first");
    ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
    bool onDevice = kernel->hasAttr(qcall::kOnDeviceAttr);
    SmallVector<Attribute> arguments;
    SmallVector<Value> buffers;
    SmallVector<std::pair<Value, Type>> written;
    for (auto [attribute, tensor] : call.arguments) {
      arguments.push_back(attribute);
      if (!tensor)
        continue;
      auto use = cast<qcall::BufferAttr>(attribute);
      if (use.getAccess() == qcall::Access::Write) {
        buffers.push_back(allocateResult(b, cast<OpResult>(tensor), onDevice));
        written.emplace_back(buffers.back(), use.getElement());
      } else if (!onDevice) {
        buffers.push_back(getBuffer(b, tensor));
      } else if (use.getAccess() == qcall::Access::Read ||
                 !matchPattern(tensor, m_Constant(&arguments.back()))) {
        // But a constant that is read whole, such as a bias, stays on the
        // device.
        buffers.push_back(upload(b, tensor, use.getElement()));
      }
    }
    if (auto layer = kernel->getAttrOfType<StringAttr>("layer"))
      b.setLoc(NameLoc::get(layer, b.getLoc()));
    qcall::InvokeOp::create(b, call.callee, buffers, b.getArrayAttr(arguments),
                            onDevice, call.isExternal,
                            kernel.countIndependentAxes());

    for (auto [result, output] :
         llvm::zip_equal(kernel->getResults(), written)) {
      auto [buffer, element] = output;
      Value tensor = bufferization::ToTensorOp::create(
          b, result.getType(), onDevice ? transfer(b, buffer, element) : buffer,
          /*restrict=*/true, /*writable=*/true);
      if (onDevice)
        deviceBuffers[tensor] = buffer;
      result.replaceAllUsesWith(tensor);
    }
    kernel.erase();
    return success();
  }

  /// Copies nothing if `tensor`, or what it is a reshape of, is there already.
  Value upload(ImplicitLocOpBuilder &b, Value tensor, Type element) {
    if (Value known = deviceBuffers.lookup(tensor))
      return known;
    Value buffer;
    if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
      buffer = memref::ExpandShapeOp::create(
          b, getBufferType(tensor, /*onDevice=*/true),
          upload(b, expand.getSrc(), element), expand.getReassociationIndices(),
          expand.getMixedOutputShape());
    else if (auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>())
      buffer = memref::CollapseShapeOp::create(
          b, upload(b, collapse.getSrc(), element),
          collapse.getReassociationIndices());
    else
      buffer = transfer(b, getBuffer(b, tensor), element);
    return deviceBuffers[tensor] = buffer;
  }

  /// The buffer on the accelerator of each tensor that is there.
  DenseMap<Value, Value> deviceBuffers;
};
} // namespace

} // namespace mlir::qgraph
