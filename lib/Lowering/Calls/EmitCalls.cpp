//===- EmitCalls.cpp - The prepare, run and destroy functions -------------===//

#include "Dialect/Common.h"
#include "Lowering/Calls/CallSequence.h"
#include "Lowering/Calls/RuntimeBuilder.h"
#include "Lowering/Calls/Steps.h"
#include "Lowering/Loops/Slicing.h"
#include "Lowering/Lowering.h"
#include "Targets/CUDA/Gpu.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

namespace {
/// What fills one slot of the weights table.
struct PreparedLayer {
  qkernel::InvokeOp op;
  ArrayAttr weights;
  /// An expert takes these rows of the tensors that have one for each channel.
  int64_t firstRow = 0, rows = -1;
  /// The slot holds a qrt_constant instead of a layer.
  bool isBias = false;
};

class ProgramEmitter {
public:
  ProgramEmitter(func::FuncOp run, Program &program, RuntimeBuilder &b,
                 GpuKernels *gpu)
      : run(run), program(program), b(b), gpu(gpu) {}

  void emit();

private:
  func::FuncOp createFunction(StringRef suffix, unsigned arguments,
                              TypeRange results);
  void addLayer(PreparedLayer layer);
  void addLayers(qkernel::InvokeOp op);
  Value describeBias(CallSequence &calls, qkernel::InvokeOp op);
  Value describeWeight(CallSequence &calls, Value table,
                       const PreparedLayer &layer, size_t number);
  void checkAbiVersion(CallSequence &calls, bool ofAccelerator);
  void emitPrepare();
  void emitDestroy();
  void emitInvoke(CallSequence &calls, qkernel::InvokeOp op);
  void emitLaunch(CallSequence &calls, qkernel::LaunchOp op);
  func::FuncOp createTask(qkernel::LaunchOp op, Type argumentsType);
  Value getLayerEntry(Value table, size_t layer) {
    return b.createEntry(table, int64_t(program.constants.size() + layer));
  }

  func::FuncOp run;
  Program &program;
  RuntimeBuilder &b;
  /// Its program takes the slot after the layers.
  GpuKernels *gpu;
  /// The first slot of each call with weights, and their number.
  DenseMap<Operation *, std::pair<size_t, size_t>> slots;
  /// The first call on packed matrices, by those, the rows of an expert and the
  /// device.
  DenseMap<std::tuple<Attribute, int64_t, Attribute>, Operation *> firstCalls;
  DenseMap<Operation *, size_t> biasSlots;
  SmallVector<PreparedLayer> layers;
  DenseMap<Attribute, size_t> constants;
  DenseMap<Attribute, func::FuncOp> tasks;
  SymbolTableCollection symbols;
  /// Set between its markers.
  std::optional<SliceLoop> slices;
};
} // namespace

/// Calls on one packed matrix share it, and each brings its own descriptor.
static bool readsPackedMatrix(qkernel::InvokeOp op) {
  return op.getCallee().starts_with("packed_") ||
         op.getCallee() == "reconstruct";
}

static bool hasExperts(qkernel::InvokeOp op) {
  return op.getCallee() == kMoe || op.getCallee() == kPackedMoe;
}

func::FuncOp ProgramEmitter::createFunction(StringRef suffix,
                                            unsigned arguments,
                                            TypeRange results) {
  b.setInsertionPoint(run);
  auto function = func::FuncOp::create(
      b, program.name + suffix.str(),
      b.getFunctionType(SmallVector(arguments, b.getPointerType()), results));
  b.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

void ProgramEmitter::addLayer(PreparedLayer layer) {
  for (Attribute weight : layer.weights) {
    auto elements = dyn_cast<ElementsAttr>(weight);
    if (!elements)
      continue;
    if (constants.try_emplace(weight, program.constants.size()).second) {
      program.constants.push_back(elements);
      program.firstReaders.push_back(int64_t(layers.size()));
      program.lastReaders.emplace_back();
    }
    program.lastReaders[constants[weight] - program.firstPackedConstant] =
        int64_t(layers.size());
  }
  layers.push_back(layer);
}

void ProgramEmitter::addLayers(qkernel::InvokeOp op) {
  if (ElementsAttr bias = op.getResidentBiasAttr()) {
    biasSlots[op] = layers.size();
    addLayer({op, b.getArrayAttr(bias), 0, -1, /*isBias=*/true});
  }
  size_t first = layers.size();
  int64_t rows = hasExperts(op) ? getShape(op.getBuffers().back()).back() : -1;
  if (readsPackedMatrix(op)) {
    auto [known, isNew] = firstCalls.try_emplace(
        {op.getWeightsAttr(), rows, op.getOnDeviceAttr()}, op);
    if (!isNew) {
      slots.try_emplace(op, slots.lookup(known->second));
      return;
    }
  }
  if (hasExperts(op)) {
    for (auto matrix : op.getWeightsAttr().getAsRange<ArrayAttr>()) {
      int64_t end = cast<ElementsAttr>(matrix[0]).getShapedType().getDimSize(0);
      for (int64_t row = 0; row < end; row += rows)
        addLayer({op, matrix, row, rows});
    }
  } else {
    addLayer({op, op.getWeightsAttr()});
  }
  slots[op] = {first, layers.size() - first};
}

Value ProgramEmitter::describeBias(CallSequence &calls, qkernel::InvokeOp op) {
  Value constant = LLVM::LoadOp::create(
      b, b.getPointerType(),
      getLayerEntry(run.getArgument(kWeights), biasSlots.at(op)));
  Value data =
      b.createCall(b.getSymbol("constant_data", /*onAccelerator=*/true),
                   b.getPointerType(), constant)
          .getResult(0);
  return calls.describe(data, QRT_F32,
                        op.getResidentBiasAttr().getShapedType().getShape());
}

Value ProgramEmitter::describeWeight(CallSequence &calls, Value table,
                                     const PreparedLayer &layer,
                                     size_t number) {
  auto weight = dyn_cast<ElementsAttr>(layer.weights[number]);
  if (!weight)
    return b.createNull();
  Value data = LLVM::LoadOp::create(
      b, b.getPointerType(), b.createEntry(table, int64_t(constants[weight])));
  SmallVector<int64_t> shape(weight.getShapedType().getShape());
  constexpr size_t kGroups = 1, kPermutation = 4;
  if (layer.rows >= 0 && !(readsPackedMatrix(layer.op) &&
                           (number == kGroups || number == kPermutation))) {
    int64_t rowBytes = weight.getNumElements() / shape[0] *
                       getStorageBytes(weight.getElementType());
    data = b.createOffset(data, layer.firstRow * rowBytes);
    shape[0] = layer.rows;
  }
  return calls.describe(data, getRuntimeType(weight.getElementType()), shape);
}

/// A program may link the lowered code with a runtime of any version.
void ProgramEmitter::checkAbiVersion(CallSequence &calls, bool ofAccelerator) {
  std::string symbol = b.getSymbol("abi_version", ofAccelerator);
  calls.check(arith::CmpIOp::create(
                  b, arith::CmpIPredicate::eq,
                  b.createCall(symbol, b.getI32Type(), {}).getResult(0),
                  arith::ConstantIntOp::create(b, QRT_ABI_VERSION, 32)),
              "the model needs ABI version " + std::to_string(QRT_ABI_VERSION) +
                  ", but " + symbol + " gives another");
}

void ProgramEmitter::emitPrepare() {
  func::FuncOp function = createFunction("_prepare", 2, b.getI32Type());
  Value table = function.getArgument(kWeights);
  CallSequence calls(function, b);
  checkAbiVersion(calls, /*ofAccelerator=*/false);
  if (b.getTarget() != b.getDevice())
    checkAbiVersion(calls, /*ofAccelerator=*/true);
  if (gpu)
    gpu->emitPrepare(calls, program, table,
                     getLayerEntry(table, layers.size()));
  for (PreparedLayer &layer : layers) {
    bool isPacked = readsPackedMatrix(layer.op);
    StringRef kind = layer.isBias           ? "constant"
                     : isPacked             ? "packed"
                     : hasExperts(layer.op) ? "linear"
                                            : layer.op.getCallee();
    calls.callRuntime(kind + "_prepare", layer.op.getOnDevice(), [&] {
      constexpr int32_t kPackedDescriptor = sizeof(qrt_packed_desc);
      SmallVector<Value> arguments;
      if (!layer.isBias)
        arguments.push_back(b.createWords(isPacked ? ArrayRef(kPackedDescriptor)
                                                   : layer.op.getDescriptor()));
      for (size_t number : llvm::seq(layer.weights.size()))
        arguments.push_back(describeWeight(calls, table, layer, number));
      arguments.push_back(getLayerEntry(table, &layer - layers.begin()));
      return arguments;
    });
  }
  func::ReturnOp::create(b, calls.loadStatus());
}

void ProgramEmitter::emitDestroy() {
  Value table = createFunction("_destroy", 1, {}).getArgument(0);
  for (size_t layer : llvm::seq<size_t>(program.layerCount)) {
    Value entry = getLayerEntry(table, layer);
    b.createCall(layer < layers.size()
                     ? b.getSymbol(layers[layer].isBias ? "constant_destroy"
                                                        : "layer_destroy",
                                   layers[layer].op.getOnDevice())
                     : b.getSymbol("program_destroy"),
                 {}, Value(LLVM::LoadOp::create(b, b.getPointerType(), entry)));
    LLVM::StoreOp::create(b, b.createNull(), entry);
  }
  func::ReturnOp::create(b);
}

void ProgramEmitter::emitInvoke(CallSequence &calls, qkernel::InvokeOp op) {
  StringRef callee = hasExperts(op) ? StringRef(kMoe) : op.getCallee();
  ArrayRef<int32_t> descriptor = op.getDescriptor();
  bool observes = callee == "observe";
  auto getArguments = [&] {
    SmallVector<Value> arguments;
    auto [slot, count] = slots.lookup(op);
    Value entry = op.getWeights()
                      ? getLayerEntry(run.getArgument(kWeights), slot)
                      : nullptr;
    if (hasExperts(op))
      arguments = {entry, b.createI64(int64_t(count))};
    else if (entry)
      arguments = {LLVM::LoadOp::create(b, b.getPointerType(), entry)};
    else if (callee == kSetOutput || callee == kCopyOutput)
      arguments = {run.getArgument(kOutputs), b.createI64(descriptor[0])};
    else if (observes)
      arguments = {b.createI64(descriptor[0])};
    else if (!descriptor.empty())
      arguments = {b.createWords(descriptor)};
    if (hasExperts(op) || (readsPackedMatrix(op) && !descriptor.empty()))
      arguments.push_back(b.createWords(descriptor));

    size_t buffer = 0;
    for (auto [index, dtype] : llvm::enumerate(op.getDtypes())) {
      if (index == kPackedBias && op.getResidentBias()) {
        arguments.push_back(describeBias(calls, op));
        continue;
      }
      arguments.push_back(dtype == QRT_NONE ? b.createNull()
                                            : calls.takeTensor());
      if (dtype != QRT_NONE && slices)
        slices->storeTensor(arguments.back(), op, buffer++, dtype);
      else if (dtype != QRT_NONE)
        b.storeTensor(arguments.back(), op.getBuffers()[buffer++], dtype);
    }
    return arguments;
  };
  if (observes)
    calls.call(kObserveSymbol, getArguments);
  else
    calls.callRuntime(callee, op.getOnDevice(), getArguments);
}

/// The qrt_task that unpacks a kernel's arguments and calls it.
func::FuncOp ProgramEmitter::createTask(qkernel::LaunchOp op,
                                        Type argumentsType) {
  OpBuilder::InsertionGuard guard(b);
  auto task = func::FuncOp::create(
      op.getLoc(), "task",
      b.getFunctionType({b.getPointerType(), b.getI64Type(), b.getI64Type()},
                        b.getPointerType()));
  b.addPrivate(task);
  b.setInsertionPointToStart(task.addEntryBlock());
  Value packed = LLVM::LoadOp::create(b, argumentsType, task.getArgument(0));
  // The last field is the number of the first row.
  Value first = LLVM::ExtractValueOp::create(b, packed,
                                             int64_t(op.getArguments().size()));
  SmallVector<Value> arguments;
  for (Value bound : task.getArguments().drop_front())
    arguments.push_back(arith::IndexCastOp::create(
        b, b.getIndexType(), arith::AddIOp::create(b, first, bound)));

  for (auto [index, type] : llvm::enumerate(op.getArguments().getTypes()))
    arguments.push_back(b.castTo(
        type, LLVM::ExtractValueOp::create(b, packed, int64_t(index))));
  func::ReturnOp::create(
      b, func::CallOp::create(b, op.getKernel(), b.getPointerType(), arguments)
             .getResults());
  return task;
}

void ProgramEmitter::emitLaunch(CallSequence &calls, qkernel::LaunchOp op) {
  b.setLoc(locateStep(op, symbols.lookupNearestSymbolFrom<func::FuncOp>(
                              op, op.getKernelAttr())));
  calls.call(b.getSymbol("parallel_for"), [&]() -> SmallVector<Value> {
    SmallVector<Value> fields;
    for (auto [index, value] : llvm::enumerate(op.getArguments())) {
      Value field = b.castTo(b.getLlvmType(value.getType()), value);
      fields.push_back(slices ? slices->shiftArgument(op, index, field)
                              : field);
    }
    int64_t rows = getConstantIntValue(op.getCount()).value_or(0);
    fields.push_back(slices ? slices->getFirst(rows) : b.createI64(0));
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
    Value packed = LLVM::PoisonOp::create(b, type);
    for (auto [index, field] : llvm::enumerate(fields))
      packed = LLVM::InsertValueOp::create(b, packed, field, int64_t(index));

    Value slot = calls.getSlot(type);
    LLVM::StoreOp::create(b, packed, slot);

    func::FuncOp &task = tasks[op.getKernelAttr()];
    if (!task)
      task = createTask(op, type);
    Value address =
        func::ConstantOp::create(b, task.getFunctionType(), task.getName());
    return {
        b.castTo(b.getPointerType(), address), slot,
        slices
            ? slices->getCount(rows)
            : b.createOrFold<arith::IndexCastOp>(b.getI64Type(), op.getCount()),
        b.createOrFold<arith::IndexCastOp>(b.getI64Type(), op.getItemCost())};
  });
}

void ProgramEmitter::emit() {
  program.firstPackedConstant = int64_t(program.constants.size());
  SmallVector<Operation *> work, inlineOps;
  SmallVector<func::CallOp> arenas;
  run.walk([&](Operation *op) {
    if (isa<qkernel::InvokeOp, qkernel::LaunchOp, cf::AssertOp>(op))
      work.push_back(op);
    if (isa<memref::LoadOp, memref::StoreOp, memref::CopyOp, scf::ConditionOp>(
            op))
      inlineOps.push_back(op);
    if (auto call = dyn_cast<func::CallOp>(op);
        call &&
        llvm::is_contained({b.getSymbol("arena"), b.getSymbol("arena", true)},
                           call.getCallee()))
      arenas.push_back(call);
    if (auto invoke = dyn_cast<qkernel::InvokeOp>(op);
        invoke && invoke.getWeights())
      addLayers(invoke);
  });
  program.layerCount = int64_t(layers.size()) + (gpu ? 1 : 0);
  b.setLoc(run.getLoc());
  emitPrepare();
  emitDestroy();

  Operation *terminator = run.front().getTerminator();
  CallSequence calls(run, b);
  for (auto input : llvm::enumerate(program.inputs))
    calls.call(b.getSymbol("check_input"), [&]() -> SmallVector<Value> {
      return {run.getArgument(kInputs), b.createI64(int64_t(input.index())),
              calls.describe(b.createNull(), input.value().dtype,
                             input.value().shape)};
    });
  calls.returnUnlessOk(calls.loadStatus());
  for (func::CallOp arena : arenas) {
    b.setInsertionPoint(arena);
    calls.callRuntime("arena", /*onAccelerator=*/arena != arenas.front(), [&] {
      return llvm::to_vector_of<Value>(arena.getOperands().drop_front());
    });
    calls.returnUnlessOk(calls.loadStatus());
    arena.erase();
  }

  for (Operation *op : work) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    auto invoke = dyn_cast<qkernel::InvokeOp>(op);
    if (invoke && beginsSlices(invoke)) {
      slices.emplace(b, invoke, run.getArgument(kContext));
    } else if (invoke && endsSlices(invoke)) {
      slices.reset();
    } else if (invoke) {
      b.setLoc(locateStep(invoke));
      emitInvoke(calls, invoke);
    } else if (auto launch = dyn_cast<qkernel::LaunchOp>(op)) {
      if (gpu)
        gpu->emitLaunch(
            calls, launch,
            getLayerEntry(run.getArgument(kWeights), layers.size()));
      else
        emitLaunch(calls, launch);
    } else {
      auto assertion = cast<cf::AssertOp>(op);
      calls.check(assertion.getArg(), assertion.getMsg());
    }
    op->erase();
  }
  for (Operation *op : inlineOps) {
    if (auto load = dyn_cast<memref::LoadOp>(op); load && gpu)
      gpu->emitRead(calls, load);
    else
      calls.skipAfterFailure(op);
  }
  b.setInsertionPoint(terminator);
  terminator->setOperands(calls.loadStatus());
}

void emitCalls(func::FuncOp function, Program &program, RuntimeBuilder &runtime,
               GpuKernels *gpu) {
  ProgramEmitter(function, program, runtime, gpu).emit();
}

} // namespace mlir::qgraph
