//===- EmitCudaCalls.cpp - Calls of the CUDA runtime, and its kernels -----===//

#include "Lowering/Calls/ProgramEmitter.h"
#include "Lowering/Pass.h"
#include "Targets/CUDA/Gpu.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_EMITCUDACALLS
#include "qgraph/LoweringPasses.h.inc"

static bool isScalar(Type type) {
  return type.isIndex() ||
         (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

static StringRef whyNotLaunchable(qcall::LaunchOp op,
                                  SymbolTableCollection &symbols) {
  int64_t words = 0;
  for (Type type : op.getArguments().getTypes()) {
    if (!isScalar(type) && !isa<MemRefType>(type))
      return "a kernel takes only scalars and ranked tensors";
    words += countWords(type);
  }
  StringRef reason =
      words > kMaxKernelWords ? "it has too many operands for one kernel" : "";
  symbols.lookupNearestSymbolFrom(op, op.getKernelAttr())
      ->walk([&](Operation *step) {
        if (isa<memref::AllocOp>(step))
          reason = "its body makes a large tensor, or one of dynamic size";
        else if (isa<math::IPowIOp>(step))
          reason = "powers of integers are not lowered there";
      });
  return reason;
}

/// Why the host cannot do `op` on device memory, or nothing.
static StringRef whyNotOnGpu(Operation *op, SymbolTableCollection &symbols) {
  if (isa<memref::AllocOp>(op))
    return "a loop carries its result, or data decides that result's size";
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return isScalar(load.getType()) ? "" : "the host reads only scalars";
  if (auto launch = dyn_cast<qcall::LaunchOp>(op))
    return whyNotLaunchable(launch, symbols);

  auto isBuffer = llvm::IsaPred<BaseMemRefType>;
  if (isa<qcall::InvokeOp, qcall::OutputOp, qcall::ArenaOp>(op) ||
      op->getNumRegions() != 0 || isMemoryEffectFree(op) ||
      (llvm::none_of(op->getOperandTypes(), isBuffer) &&
       llvm::none_of(op->getResultTypes(), isBuffer)))
    return "";
  return "only linalg ops may work on tensors there";
}

/// Reports a buffer that needs the heap, or that only the host could touch.
static LogicalResult verifyStaysOnGpu(ModuleOp module) {
  SymbolTableCollection symbols;
  auto verify = [&](Operation *op) -> WalkResult {
    if (StringRef reason = whyNotOnGpu(op, symbols); !reason.empty())
      return emitError(op->getLoc())
             << "cannot run this op on a GPU: " << reason;
    return success();
  };
  return failure(llvm::any_of(getEntries(module), [&](func::FuncOp function) {
    return function.walk(verify).wasInterrupted();
  }));
}

namespace {
/// The run stays on the host, and launches kernels by their number.
class CudaProgramEmitter : public ProgramEmitter {
public:
  /// Moves the kernels that the module launches into one gpu.module.
  explicit CudaProgramEmitter(ModuleOp module)
      : ProgramEmitter(module, kCudaRuntime) {
    SymbolTable symbols(module);
    SmallVector<func::FuncOp> functions;
    module.walk([&](qcall::LaunchOp op) {
      StringAttr name = op.getKernelAttr().getAttr();
      if (numbers.try_emplace(name, numbers.size()).second)
        functions.push_back(symbols.lookup<func::FuncOp>(name));
    });
    b.setLoc(module.getLoc());
    b.setInsertionPointToEnd(module.getBody());
    LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                           /*isConstant=*/true, LLVM::Linkage::External,
                           kGpuCode, Attribute());
    Block &body = *gpu::GPUModuleOp::create(b, kGpuModule).getBody();
    for (func::FuncOp function : functions)
      addKernel(function, body);
  }

private:
  /// Puts a qrt_cuda_program in the last slot, and uploads the constants that
  /// runs read.
  void beginPrepare(CallSequence &calls, Value table) override {
    Value slot = getSlotAddress(table, slots.size());
    slots.push_back({nullptr, "program_destroy"});
    calls.callRuntime(
        "program_prepare",
        {LLVM::AddressOfOp::create(b, b.getPointerType(), kGpuCode),
         b.createI64(numbers.size()), b.createString(messages), slot});
    for (int64_t index : llvm::seq(program->firstPreparedConstant))
      calls.callRuntime(
          "program_upload",
          {b.loadPointer(slot), b.createEntry(table, index),
           b.createI64(countBytes(program->constants[index].getType()))});
  }

  void emitLaunch(CallSequence &calls, qcall::LaunchOp op) override {
    SmallVector<Value> words;
    for (Value argument : op.getArguments()) {
      if (auto type = dyn_cast<MemRefType>(argument.getType()))
        MemRefDescriptor::unpack(b, b.getLoc(), b.toLlvm(argument), type,
                                 words);
      else
        words.push_back(toWord(argument));
    }
    Value array =
        calls.getSlot(LLVM::LLVMArrayType::get(b.getI64Type(), words.size()));
    for (auto [index, word] : llvm::enumerate(words))
      LLVM::StoreOp::create(b, word, b.createEntry(array, int64_t(index)));
    Value slot = getSlotAddress(run.getArgument(kWeights), slots.size() - 1);
    calls.callRuntime(
        "launch", {b.loadPointer(slot),
                   b.createI64(numbers.lookup(op.getKernelAttr().getAttr())),
                   b.toI64(op.getCount()), b.toI64(op.getItemCost()), array,
                   b.createI64(int64_t(words.size()))});
  }

  /// The host reads through a copy, which waits for the device.
  void emitLoad(CallSequence &calls, memref::LoadOp op) override {
    Location loc = op.getLoc();
    b.setLoc(loc);
    b.setInsertionPoint(op);
    Type type = b.getLlvmType(op.getType());
    // After a failure, the value is 0.
    Value slot = calls.getSlot(b.getI64Type());
    LLVM::StoreOp::create(b, b.createI64(0), slot);
    MemRefDescriptor buffer(b.toLlvm(op.getMemRef()));
    Value offset = buffer.offset(b, loc);
    for (auto [axis, index] : llvm::enumerate(op.getIndices()))
      offset = arith::AddIOp::create(
          b, offset,
          arith::MulIOp::create(b, toWord(index), buffer.stride(b, loc, axis)));
    Value element =
        LLVM::GEPOp::create(b, b.getPointerType(), type,
                            buffer.alignedPtr(b, loc), ValueRange{offset});
    calls.callRuntime(
        "copy", {slot, element, b.createI64(getStorageBytes(op.getType()))});
    op.replaceAllUsesWith(
        b.castTo(op.getType(), LLVM::LoadOp::create(b, type, slot)));
    op.erase();
  }

  /// The runtime passes the place for a fault, and the address of the messages,
  /// before the kernel's own arguments.
  void addKernel(func::FuncOp function, Block &body) {
    b.setLoc(function.getLoc());
    b.setInsertionPointToEnd(&body);
    Block &entry = function.front();
    Value fault = entry.insertArgument(0U, b.getPointerType(), b.getLoc());
    Value texts = entry.insertArgument(1U, b.getI64Type(), b.getLoc());
    auto kernel = gpu::GPUFuncOp::create(
        b,
        "kernel_" + std::to_string(numbers.lookup(function.getSymNameAttr())),
        b.getFunctionType(entry.getArgumentTypes(), {}));
    kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
    kernel.getBody().takeBody(function.getBody());
    function.erase();
    entry.back().erase();
    b.setInsertionPointToEnd(&entry);
    gpu::ReturnOp::create(b);

    kernel.walk([&](cf::AssertOp op) {
      std::string text = op.getMsg().str() + '\0';
      size_t offset = std::min(messages.find(text), messages.size());
      if (offset == messages.size())
        messages += text;
      b.setInsertionPoint(op);
      auto test = scf::IfOp::create(b, op.getArg(), /*withElseRegion=*/true);
      b.setInsertionPointToStart(test.elseBlock());
      LLVM::StoreOp::create(
          b, arith::AddIOp::create(b, texts, b.createI64(int64_t(offset))),
          fault);
      op.erase();
    });
  }

  /// A parameter is read from the low bytes of its word.
  Value toWord(Value scalar) {
    scalar = b.toLlvm(scalar);
    if (!scalar.getType().isInteger() || scalar.getType().isInteger(64))
      return scalar;
    return LLVM::ZExtOp::create(b, b.getI64Type(), scalar);
  }

  DenseMap<StringAttr, int64_t> numbers;
  /// Those of all assertions, each with its NUL.
  std::string messages;
};

struct EmitCudaCallsPass : impl::EmitCudaCallsBase<EmitCudaCallsPass> {
  void runOnOperation() override {
    if (failed(verifyStaysOnGpu(getOperation())) ||
        failed(CudaProgramEmitter(getOperation()).emit()))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
