//===- Interface.cpp - The functions that a library exports ---------------===//

#include "Compile/Interface.h"
#include "Compile/Variants.h"
#include "Execution/Entry.h"
#include "Runtime/Deploy/Description.h"
#include "Runtime/Deploy/DlPack.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace mlir::qgraph {

template <typename T>
static llvm::Type *getLlvmType(llvm::LLVMContext &context) {
  if constexpr (std::is_void_v<T>)
    return llvm::Type::getVoidTy(context);
  else if constexpr (std::is_pointer_v<T>)
    return llvm::PointerType::getUnqual(context);
  else
    return llvm::Type::getScalarTy<T>(context);
}

template <typename Result, typename... Arguments>
static llvm::FunctionType *getLlvmType(llvm::LLVMContext &context,
                                       Result (*)(Arguments...)) {
  return llvm::FunctionType::get(getLlvmType<Result>(context),
                                 {getLlvmType<Arguments>(context)...},
                                 /*isVarArg=*/false);
}

/// Calls visit(name, null pointer of the runtime's function type) for each.
template <typename Visitor>
static void forEachExport(const Program &program, Visitor visit) {
#define VISIT(name) visit(#name, decltype (&qrt::deploy::qrt_model_##name)())
  VISIT(load);
  VISIT(unload);
  VISIT(create_instance);
  VISIT(destroy_instance);
  VISIT(run);
  VISIT(result);
  VISIT(last_error);
  VISIT(input_name);
  VISIT(output_name);
  VISIT(input_type);
  VISIT(output_type);
  VISIT(input_quantization);
  VISIT(output_quantization);
  if (program.runsOnGpu()) {
    VISIT(create_stream_instance);
    VISIT(synchronize);
  }
#undef VISIT
}

std::vector<std::string> getExportedSymbols(StringRef name,
                                            const Program &program) {
  std::vector<std::string> symbols;
  forEachExport(program, [&](StringRef function, auto) {
    symbols.push_back((name + "_" + function).str());
  });
  return symbols;
}

/// Reads each constant as late as possible, and frees it as early.
static std::vector<qrt::deploy::LoadStep> planLoading(const Program &program) {
  std::vector<qrt::deploy::LoadStep> steps;
  for (int64_t constant : llvm::seq<int64_t>(program.constants.size())) {
    auto [first, last] = program.getReaders(constant);
    // A GPU has its copies before the first layer is prepared.
    if (last == Program::kEveryRun && program.runsOnGpu())
      last = 0;
    steps.push_back({first, constant, /*reads=*/1});
    if (last != Program::kEveryRun)
      steps.push_back({last + 1, constant, /*reads=*/0});
  }
  llvm::sort(steps, [](const auto &a, const auto &b) {
    return std::tie(a.preparedLayers, a.reads, a.constant) <
           std::tie(b.preparedLayers, b.reads, b.constant);
  });
  return steps;
}

namespace {
/// Builds the structs of Description.h as constants.
class DescriptionBuilder {
public:
  explicit DescriptionBuilder(llvm::Module &module)
      : module(module), b(module.getContext()) {}

  llvm::Constant *build(const Program &program, ArrayRef<Cpu> cpus,
                        uint64_t checksum) {
    SmallVector<int64_t> inputOf = program.mutableInputs;
    inputOf.resize(program.outputs.size(), -1);
    SmallVector<int64_t> outputOf(program.inputs.size(), -1);
    for (auto [output, input] : llvm::enumerate(inputOf))
      if (input >= 0 && static_cast<size_t>(input) < outputOf.size())
        outputOf[input] = output;
    return store(record(
        {ports(program.inputs, program.inputQuantization, "input", outputOf),
         ports(program.outputs, program.outputQuantization, "output", inputOf),
         variants(cpus), b.getInt64(checksum),
         b.getInt64(program.constants.size()), b.getInt64(program.layerCount),
         loadSteps(program)}));
  }

private:
  llvm::Constant *record(ArrayRef<llvm::Constant *> fields) {
    return llvm::ConstantStruct::getAnon(b.getContext(), fields);
  }
  /// The address of a global that holds `value`.
  llvm::Constant *store(llvm::Constant *value) {
    auto *global =
        new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                 llvm::GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::Align::Of<int64_t>());
    return global;
  }
  llvm::Constant *text(StringRef value) {
    return store(llvm::ConstantDataArray::getString(b.getContext(), value));
  }
  llvm::Constant *list(ArrayRef<llvm::Constant *> items) {
    return record({store(record(items)), b.getInt64(items.size())});
  }

  llvm::Constant *dlTensor(const TensorSignature &tensor) {
    qrt_tensor scalar = {nullptr, tensor.dtype, 0, {}};
    qrt_dltensor type = qrt::deploy::toDlPack(scalar);
    llvm::Constant *null = llvm::ConstantPointerNull::get(b.getPtrTy());
    return record(
        {null, b.getInt32(type.device.device_type),
         b.getInt32(type.device.device_id), b.getInt32(tensor.shape.size()),
         b.getInt8(type.dtype.code), b.getInt8(type.dtype.bits),
         b.getInt16(type.dtype.lanes),
         store(llvm::ConstantDataArray::get(b.getContext(), tensor.shape)),
         null, b.getInt64(0)});
  }

  llvm::Constant *quantization(DictionaryAttr fields) {
    if (!fields)
      return llvm::ConstantPointerNull::get(b.getPtrTy());
    return store(record(
        {llvm::ConstantFP::get(b.getContext(),
                               fields.getAs<FloatAttr>("scale").getValue()),
         b.getInt(fields.getAs<IntegerAttr>("zero_point")
                      .getValue()
                      .sextOrTrunc(32))}));
  }

  llvm::Constant *ports(ArrayRef<TensorSignature> tensors,
                        ArrayRef<DictionaryAttr> quantizations, StringRef role,
                        ArrayRef<int64_t> aliases) {
    SmallVector<llvm::Constant *> items;
    std::vector<std::string> names = getDistinctNames(tensors, role);
    for (auto [tensor, name, alias, fields] :
         llvm::zip_equal(tensors, names, aliases, quantizations))
      items.push_back(record({dlTensor(tensor), text(name), b.getInt64(alias),
                              quantization(fields)}));
    return list(items);
  }

  llvm::Constant *variants(ArrayRef<Cpu> cpus) {
    SmallVector<llvm::Constant *> items;
    for (auto [index, cpu] : llvm::enumerate(cpus)) {
      SmallVector<llvm::Constant *> fields = {text(cpu.machine->getTargetCPU()),
                                              b.getInt64(cpu.features)};
      for (StringRef suffix : kProgramSuffixes)
        fields.push_back(module.getOrInsertGlobal(
            getVariantSymbol(index, suffix), b.getInt8Ty()));
      items.push_back(record(fields));
    }
    return list(items);
  }

  llvm::Constant *loadSteps(const Program &program) {
    SmallVector<llvm::Constant *> items;
    for (auto [layers, constant, reads] : planLoading(program))
      items.push_back(record(
          {b.getInt64(layers), b.getInt64(constant), b.getInt64(reads)}));
    return list(items);
  }

  llvm::Module &module;
  llvm::IRBuilder<> b;
};
} // namespace

/// Defines `name` as `callee` with its first argument bound to `description`.
static void defineForwarder(llvm::Module &module, const Twine &name,
                            llvm::FunctionCallee callee,
                            llvm::Constant *description) {
  llvm::FunctionType *type = callee.getFunctionType();
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(type->getReturnType(),
                              type->params().drop_front(), /*isVarArg=*/false),
      llvm::GlobalValue::ExternalLinkage, name, module);
  llvm::IRBuilder<> b(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  SmallVector<llvm::Value *> arguments = {description};
  llvm::append_range(arguments, llvm::make_pointer_range(function->args()));
  llvm::Value *result = b.CreateCall(callee, arguments);
  b.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
compileInterface(StringRef name, const Program &program, ArrayRef<Cpu> cpus,
                 uint64_t checksum) {
  // This code runs before the runtime has checked the CPU.
  llvm::Expected<Cpu> baseline = getBaselineCpu();
  if (!baseline)
    return baseline.takeError();
  llvm::LLVMContext context;
  llvm::Module module(name, context);
  module.setDataLayout(baseline->machine->createDataLayout());
  module.setTargetTriple(baseline->machine->getTargetTriple());

  llvm::Constant *description =
      DescriptionBuilder(module).build(program, cpus, checksum);
  forEachExport(program, [&](StringRef function, auto type) {
    defineForwarder(module, name + "_" + function,
                    module.getOrInsertFunction(("qrt_model_" + function).str(),
                                               getLlvmType(context, type)),
                    description);
  });
  return llvm::orc::SimpleCompiler(*baseline->machine)(module);
}

} // namespace mlir::qgraph
