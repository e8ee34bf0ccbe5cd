//===- Interface.cpp - The functions that a library exports ---------------===//

#include "Compile/Cpu.h"
#include "Compile/Library.h"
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

/// The runtime's name for an exported function, and a null pointer of its type.
#define VISIT(name) visit(#name, decltype (&qrt::deploy::qrt_model_##name)())

template <typename Visitor>
static void forEachSharedExport(const Library &library, Visitor visit) {
  VISIT(load);
  VISIT(unload);
  VISIT(destroy_instance);
  VISIT(run);
  VISIT(result);
  VISIT(last_error);
  if (library.runsOnGpu())
    VISIT(synchronize);
}

template <typename Visitor>
static void forEachExport(const LibraryFunction &function, Visitor visit) {
  VISIT(create_instance);
  VISIT(input_name);
  VISIT(output_name);
  VISIT(input_type);
  VISIT(output_type);
  VISIT(input_quantization);
  VISIT(output_quantization);
  if (function.program.runsOnGpu())
    VISIT(create_stream_instance);
}

#undef VISIT

std::vector<std::string> getExportedSymbols(const Library &library) {
  std::vector<std::string> symbols;
  auto listAfter = [&](StringRef prefix) {
    return [&symbols, prefix](StringRef name, auto) {
      symbols.push_back((prefix + "_" + name).str());
    };
  };
  forEachSharedExport(library, listAfter(library.name));
  for (const LibraryFunction &function : library.functions)
    forEachExport(function, listAfter(function.prefix));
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

  /// Call it for each of the library's functions, in order.
  llvm::Constant *addFunction(const Program &program, ArrayRef<Cpu> cpus) {
    SmallVector<int64_t> inputOf = program.mutableInputs;
    inputOf.resize(program.outputs.size(), -1);
    SmallVector<int64_t> outputOf(program.inputs.size(), -1);
    for (auto [output, input] : llvm::enumerate(inputOf))
      if (input >= 0 && static_cast<size_t>(input) < outputOf.size())
        outputOf[input] = output;
    functions.push_back(store(record(
        {ports(program.inputs, program.inputQuantization, "input", outputOf),
         ports(program.outputs, program.outputQuantization, "output", inputOf),
         variants(cpus), b.getInt64(constantCount),
         b.getInt64(program.constants.size()), b.getInt64(program.layerCount),
         loadSteps(program)})));
    constantCount += program.constants.size();
    return functions.back();
  }

  llvm::Constant *finish(uint64_t checksum) {
    return store(record(
        {list(functions), b.getInt64(checksum), b.getInt64(constantCount)}));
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
            getVariantSymbol(functions.size(), index, suffix), b.getInt8Ty()));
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
  SmallVector<llvm::Constant *> functions;
  size_t constantCount = 0;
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
compileInterface(const Library &library, ArrayRef<Cpu> cpus,
                 uint64_t checksum) {
  // This code runs before the runtime has checked the CPU.
  llvm::Expected<Cpu> baseline = getBaselineCpu();
  if (!baseline)
    return baseline.takeError();
  llvm::LLVMContext context;
  llvm::Module module(library.name, context);
  module.setDataLayout(baseline->machine->createDataLayout());
  module.setTargetTriple(baseline->machine->getTargetTriple());

  auto forwardTo = [&](StringRef prefix, llvm::Constant *description) {
    return [&, prefix, description](StringRef name, auto type) {
      defineForwarder(module, prefix + "_" + name,
                      module.getOrInsertFunction(("qrt_model_" + name).str(),
                                                 getLlvmType(context, type)),
                      description);
    };
  };
  DescriptionBuilder builder(module);
  for (const LibraryFunction &function : library.functions)
    forEachExport(function,
                  forwardTo(function.prefix,
                            builder.addFunction(function.program, cpus)));
  forEachSharedExport(library,
                      forwardTo(library.name, builder.finish(checksum)));
  return llvm::orc::SimpleCompiler(*baseline->machine)(module);
}

} // namespace mlir::qgraph
