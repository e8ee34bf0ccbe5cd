//===- Gpu.cpp - The steps of stage 5 that only a GPU needs ---------------===//

#include "Targets/CUDA/Gpu.h"
#include "Lowering/Lowering.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

void moveStoresToGpu(func::FuncOp function) {
  function.walk([](memref::StoreOp op) {
    if (op->getParentOfType<linalg::LinalgOp>())
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    SmallVector<OpFoldResult> ones(op.getIndices().size(), b.getIndexAttr(1));
    Value element = b.createOrFold<memref::SubViewOp>(
        op.getMemRef(), getAsOpFoldResult(op.getIndices()), ones, ones);
    linalg::FillOp::create(b, op.getValue(), element);
    op.erase();
  });
}

static bool isScalar(Type type) {
  return type.isIndex() ||
         (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

int64_t countWords(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer ? 3 + 2 * buffer.getRank() : 1;
}

static StringRef whyNotLaunchable(qkernel::LaunchOp op,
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
  if (auto launch = dyn_cast<qkernel::LaunchOp>(op))
    return whyNotLaunchable(launch, symbols);

  auto isBuffer = llvm::IsaPred<BaseMemRefType>;
  if (isa<qkernel::InvokeOp>(op) || op->getNumRegions() != 0 ||
      isMemoryEffectFree(op) ||
      (llvm::none_of(op->getOperandTypes(), isBuffer) &&
       llvm::none_of(op->getResultTypes(), isBuffer)))
    return "";
  return "only linalg ops may work on tensors there";
}

LogicalResult verifyStaysOnGpu(func::FuncOp function) {
  SymbolTableCollection symbols;
  WalkResult result = function.walk([&](Operation *op) {
    StringRef reason = whyNotOnGpu(op, symbols);
    if (reason.empty())
      return WalkResult::advance();
    emitError(op->getLoc()) << "cannot run this op on a GPU: " << reason;
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

/// A kernel goes on after a fault, and an index out of range then becomes 0. An
/// empty tensor has no such element.
static void skipReadOfNothing(RuntimeBuilder &b, memref::LoadOp op) {
  MemRefType type = op.getMemRefType();
  if (type.hasStaticShape() && type.getNumElements() != 0)
    return;
  b.setInsertionPoint(op);
  Value exists = arith::ConstantIntOp::create(b, 1, 1);
  for (int64_t axis : llvm::seq(type.getRank()))
    exists = b.createOrFold<arith::AndIOp>(
        exists, b.createOrFold<arith::CmpIOp>(
                    arith::CmpIPredicate::ne,
                    b.createOrFold<memref::DimOp>(op.getMemRef(), axis),
                    arith::ConstantIndexOp::create(b, 0)));
  auto guard =
      scf::IfOp::create(b, op.getType(), exists, /*withElseRegion=*/true);
  op->replaceAllUsesWith(guard);
  op->moveBefore(guard.thenBlock(), guard.thenBlock()->begin());
  b.setInsertionPointToEnd(guard.thenBlock());
  scf::YieldOp::create(b, op.getResult());
  b.setInsertionPointToEnd(guard.elseBlock());
  scf::YieldOp::create(
      b, b.castTo(op.getType(),
                  LLVM::ZeroOp::create(b, b.getLlvmType(op.getType()))));
}

void guardGathers(func::FuncOp function, RuntimeBuilder &builder) {
  SmallVector<memref::LoadOp> reads;
  function.walk([&](memref::LoadOp op) {
    if (op->getParentOfType<linalg::LinalgOp>())
      reads.push_back(op);
  });
  for (memref::LoadOp op : reads)
    skipReadOfNothing(builder, op);
}

/// The runtime passes the place for a fault, and the address of the messages,
/// before the kernel's own arguments.
void GpuKernels::add(func::FuncOp function, Block &body) {
  b.setLoc(function.getLoc());
  b.setInsertionPointToEnd(&body);
  Block &entry = function.front();
  Value fault = entry.insertArgument(0U, b.getPointerType(), b.getLoc());
  Value texts = entry.insertArgument(1U, b.getI64Type(), b.getLoc());
  auto kernel = gpu::GPUFuncOp::create(
      b, "kernel_" + std::to_string(numbers.lookup(function.getSymNameAttr())),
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

GpuKernels::GpuKernels(ModuleOp module, RuntimeBuilder &builder) : b(builder) {
  SymbolTable symbols(module);
  SmallVector<func::FuncOp> functions;
  module.walk([&](qkernel::LaunchOp op) {
    StringAttr name = op.getKernelAttr().getAttr();
    if (numbers.try_emplace(name, numbers.size()).second)
      functions.push_back(symbols.lookup<func::FuncOp>(name));
  });
  b.setLoc(module.getLoc());
  b.setInsertionPointToEnd(module.getBody());
  LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/true, LLVM::Linkage::External, kGpuCode,
                         Attribute());
  Block &body = *gpu::GPUModuleOp::create(b, kGpuModule).getBody();
  for (func::FuncOp function : functions)
    add(function, body);
}

void GpuKernels::emitPrepare(CallSequence &calls, const Program &program,
                             Value table, Value slot) {
  calls.call(b.getSymbol("program_prepare"), [&]() -> SmallVector<Value> {
    return {LLVM::AddressOfOp::create(b, b.getPointerType(), kGpuCode),
            b.createI64(numbers.size()), b.createString(messages), slot};
  });
  for (int64_t index : llvm::seq(program.firstPackedConstant)) {
    ElementsAttr constant = program.constants[index];
    calls.call(b.getSymbol("program_upload"), [&]() -> SmallVector<Value> {
      return {LLVM::LoadOp::create(b, b.getPointerType(), slot),
              b.createEntry(table, index),
              b.createI64(constant.getNumElements() *
                          getStorageBytes(constant.getElementType()))};
    });
  }
}

/// A parameter is read from the low bytes of its word.
Value GpuKernels::toWord(Value scalar) {
  scalar = b.castTo(b.getLlvmType(scalar.getType()), scalar);
  if (!scalar.getType().isInteger() || scalar.getType().isInteger(64))
    return scalar;
  return LLVM::ZExtOp::create(b, b.getI64Type(), scalar);
}

void GpuKernels::emitLaunch(CallSequence &calls, qkernel::LaunchOp op,
                            Value slot) {
  calls.call(b.getSymbol("launch"), [&]() -> SmallVector<Value> {
    SmallVector<Value> words;
    for (Value argument : op.getArguments()) {
      if (auto type = dyn_cast<MemRefType>(argument.getType()))
        MemRefDescriptor::unpack(b, b.getLoc(),
                                 b.castTo(b.getLlvmType(type), argument), type,
                                 words);
      else
        words.push_back(toWord(argument));
    }
    Value array =
        calls.getSlot(LLVM::LLVMArrayType::get(b.getI64Type(), words.size()));
    for (auto [index, word] : llvm::enumerate(words))
      LLVM::StoreOp::create(b, word, b.createEntry(array, int64_t(index)));
    return {
        LLVM::LoadOp::create(b, b.getPointerType(), slot),
        b.createI64(numbers.lookup(op.getKernelAttr().getAttr())),
        b.createOrFold<arith::IndexCastOp>(b.getI64Type(), op.getCount()),
        b.createOrFold<arith::IndexCastOp>(b.getI64Type(), op.getItemCost()),
        array,
        b.createI64(int64_t(words.size()))};
  });
}

void GpuKernels::emitRead(CallSequence &calls, memref::LoadOp op) {
  Location loc = op.getLoc();
  b.setLoc(loc);
  b.setInsertionPoint(op);
  Type type = b.getLlvmType(op.getType());
  // After a failure, the value is 0.
  Value slot = calls.getSlot(b.getI64Type());
  LLVM::StoreOp::create(b, b.createI64(0), slot);
  calls.call(b.getSymbol("copy"), [&]() -> SmallVector<Value> {
    MemRefDescriptor buffer(
        b.castTo(b.getLlvmType(op.getMemRefType()), op.getMemRef()));
    Value offset = buffer.offset(b, loc);
    for (auto [axis, index] : llvm::enumerate(op.getIndices()))
      offset = arith::AddIOp::create(
          b, offset,
          arith::MulIOp::create(b, toWord(index), buffer.stride(b, loc, axis)));
    return {slot,
            LLVM::GEPOp::create(b, b.getPointerType(), type,
                                buffer.alignedPtr(b, loc), ValueRange{offset}),
            b.createI64(getStorageBytes(op.getType()))};
  });
  op.replaceAllUsesWith(
      b.castTo(op.getType(), LLVM::LoadOp::create(b, type, slot)));
  op.erase();
}

} // namespace mlir::qgraph
