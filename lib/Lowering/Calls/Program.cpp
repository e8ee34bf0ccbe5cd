//===- Program.cpp - What a lowered module says about itself --------------===//

#include "Lowering/Calls/Program.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

/// Stored files fix this spelling. It has nothing to do with low-bit weights.
constexpr StringLiteral kFirstPreparedKey = "first_packed";

int64_t getStorageBytes(Type elementType) {
  if (auto complex = dyn_cast<ComplexType>(elementType))
    return 2 * getStorageBytes(complex.getElementType());
  if (auto vector = dyn_cast<VectorType>(elementType))
    return static_cast<int64_t>(llvm::PowerOf2Ceil(
        vector.getNumElements() * getStorageBytes(vector.getElementType())));
  if (!elementType.isIntOrFloat())
    return sizeof(int64_t);
  return static_cast<int64_t>(llvm::PowerOf2Ceil(
      llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8)));
}

int64_t countBytes(Type shaped) {
  auto type = cast<ShapedType>(shaped);
  return type.getNumElements() * getStorageBytes(type.getElementType());
}

DictionaryAttr asQuantization(Attribute attribute) {
  auto fields = dyn_cast_or_null<DictionaryAttr>(attribute);
  if (!fields)
    return nullptr;
  auto scale = fields.getAs<FloatAttr>("scale");
  auto zeroPoint = fields.getAs<IntegerAttr>("zero_point");
  bool isValid = scale && scale.getType().isF32() && zeroPoint &&
                 zeroPoint.getValue().isSignedIntN(32);
  return isValid ? fields : nullptr;
}

std::pair<int64_t, int64_t> Program::getReaders(int64_t constant) const {
  int64_t index = constant - firstPreparedConstant;
  if (index < 0)
    return {0, kEveryRun};
  return {firstReaders.empty() ? 0 : firstReaders[index],
          lastReaders.empty() ? layerCount : lastReaders[index]};
}

static ArrayAttr writeSignatures(Builder &b,
                                 ArrayRef<TensorSignature> signatures,
                                 ArrayRef<DictionaryAttr> quantizations) {
  SmallVector<Attribute> entries;
  for (auto [signature, quantization] :
       llvm::zip_equal(signatures, quantizations)) {
    auto shape = llvm::map_to_vector(signature.shape, [](int64_t size) {
      return size < 0 ? ShapedType::kDynamic : size;
    });
    NamedAttrList entry;
    entry.set("name", b.getStringAttr(signature.name));
    if (quantization)
      entry.set("quantized", quantization);
    if (Type type = getIrType(signature.dtype, b.getContext()))
      entry.set("type", TypeAttr::get(RankedTensorType::get(shape, type)));
    entries.push_back(entry.getDictionary(b.getContext()));
  }
  return b.getArrayAttr(entries);
}

void writePrograms(ModuleOp module, ArrayRef<Program> programs) {
  Builder b(module);
  SmallVector<Attribute> entries;
  for (const Program &program : programs) {
    entries.push_back(b.getDictionaryAttr(
        {{"abi", b.getI64IntegerAttr(QRT_ABI_VERSION)},
         {"name", b.getStringAttr(program.name)},
         {"target", b.getStringAttr(program.target)},
         {"inputs",
          writeSignatures(b, program.inputs, program.inputQuantization)},
         {"outputs",
          writeSignatures(b, program.outputs, program.outputQuantization)},
         {"mutable_inputs", b.getDenseI64ArrayAttr(program.mutableInputs)},
         {"constants",
          b.getArrayAttr(llvm::to_vector_of<Attribute>(program.constants))},
         {kFirstPreparedKey,
          b.getI64IntegerAttr(program.firstPreparedConstant)},
         {"first_readers", b.getDenseI64ArrayAttr(program.firstReaders)},
         {"last_readers", b.getDenseI64ArrayAttr(program.lastReaders)},
         {"layers", b.getI64IntegerAttr(program.layerCount)}}));
  }
  module->setAttr(kProgramsAttr, b.getArrayAttr(entries));
}

static bool readSignatures(ArrayAttr entries,
                           SmallVectorImpl<TensorSignature> &signatures,
                           SmallVectorImpl<DictionaryAttr> &quantizations) {
  auto read = [&](Attribute attribute) {
    auto entry = dyn_cast<DictionaryAttr>(attribute);
    auto name = entry ? entry.getAs<StringAttr>("name") : nullptr;
    auto type = entry ? entry.getAs<TypeAttr>("type") : nullptr;
    auto tensor = type ? dyn_cast<RankedTensorType>(type.getValue()) : nullptr;
    if (!name || !tensor || tensor.getRank() > QRT_MAX_RANK)
      return false;
    signatures.push_back(getSignature(name.getValue(), tensor));
    quantizations.push_back(asQuantization(entry.get("quantized")));
    return signatures.back().dtype != QRT_NONE;
  };
  return entries && llvm::all_of(entries, read);
}

TensorSignature getSignature(StringRef name, RankedTensorType type) {
  return {name.str(), getRuntimeType(type.getElementType()),
          llvm::map_to_vector(type.getShape(), [](int64_t size) {
            return std::max<int64_t>(size, -1);
          })};
}

static std::optional<Program> readProgram(DictionaryAttr entry) {
  if (!entry)
    return std::nullopt;
  auto abi = entry.getAs<IntegerAttr>("abi");
  auto name = entry.getAs<StringAttr>("name");
  auto target = entry.getAs<StringAttr>("target");
  auto mutableInputs = entry.getAs<DenseI64ArrayAttr>("mutable_inputs");
  auto constants = entry.getAs<ArrayAttr>("constants");
  auto layers = entry.getAs<IntegerAttr>("layers");
  auto firstPrepared = entry.getAs<IntegerAttr>(kFirstPreparedKey);
  Program program;
  if (!abi || !name || !target || !mutableInputs || !constants || !layers ||
      !firstPrepared || abi.getValue() != QRT_ABI_VERSION ||
      firstPrepared.getValue().ugt(constants.size()) ||
      layers.getValue().ugt((constants.size() << 16) + 1) ||
      !llvm::all_of(constants, llvm::IsaPred<ElementsAttr>) ||
      !readSignatures(entry.getAs<ArrayAttr>("inputs"), program.inputs,
                      program.inputQuantization) ||
      !readSignatures(entry.getAs<ArrayAttr>("outputs"), program.outputs,
                      program.outputQuantization))
    return std::nullopt;
  program.name = name.str();
  program.target = target.str();
  program.mutableInputs.assign(mutableInputs.asArrayRef());
  for (auto [index, input] : llvm::enumerate(program.inputs))
    input.isOverwritten = llvm::is_contained(program.mutableInputs, index);
  for (Attribute constant : constants)
    program.constants.push_back(cast<ElementsAttr>(constant));
  program.firstPreparedConstant = firstPrepared.getValue().getSExtValue();
  auto readReaders = [&](StringRef key, SmallVector<int64_t> &readers) {
    auto stored = entry.getAs<DenseI64ArrayAttr>(key);
    if (stored && stored.size() + program.firstPreparedConstant ==
                      int64_t(constants.size()))
      readers.assign(stored.asArrayRef());
  };
  readReaders("first_readers", program.firstReaders);
  readReaders("last_readers", program.lastReaders);
  program.layerCount = layers.getValue().getSExtValue();
  return program;
}

FailureOr<std::vector<Program>> readPrograms(ModuleOp module) {
  auto entries = module->getAttrOfType<ArrayAttr>(kProgramsAttr);
  if (!entries)
    return emitError(module.getLoc()) << "expected '" << kProgramsAttr << "'";
  std::vector<Program> programs;
  for (Attribute entry : entries) {
    std::optional<Program> program =
        readProgram(dyn_cast<DictionaryAttr>(entry));
    if (!program)
      return emitError(module.getLoc())
             << "'" << kProgramsAttr << "' is malformed, or not for version "
             << QRT_ABI_VERSION << " of the runtime ABI";
    programs.push_back(std::move(*program));
  }
  return programs;
}

} // namespace mlir::qgraph
