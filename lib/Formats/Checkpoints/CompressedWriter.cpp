//===- CompressedWriter.cpp - Writing compressed-tensors ------------------===//

#include "Formats/Checkpoints/CompressedWriter.h"

#include "Formats/Checkpoints/PackedRows.h"
#include "Formats/Tensors/TensorFile.h"

#include <map>
#include <numeric>

namespace mlir::qgraph {

namespace json = llvm::json;
using Module = CompressedWriter::Module;
using Consumer = function_ref<void(StringRef)>;

/// The format's groups have one size, so unequal ones are cut into pieces that
/// repeat their scale. Smaller pieces would take more space than their codes.
static constexpr int64_t kSmallestPiece = 16;

//===----------------------------------------------------------------------===//
// Collecting
//===----------------------------------------------------------------------===//

static llvm::Error describeGroups(const PackedMatrix &matrix, Module &module) {
  auto [narrowest, widest] =
      std::minmax_element(matrix.groupBits.begin(), matrix.groupBits.end());
  if (*narrowest != *widest)
    return llvm::createStringError(
        "it mixes widths of " + Twine(*narrowest) + " and " + Twine(*widest) +
        " bits, but compressed-tensors has one for a layer");
  module.bits = *widest;
  module.largestGroup = *llvm::max_element(matrix.groupSizes);
  if (matrix.groupSizes.size() == 1)
    return llvm::Error::success();
  for (int64_t size : matrix.groupSizes)
    module.groupSize = std::gcd(module.groupSize, size);
  if (module.groupSize < std::min(module.largestGroup, kSmallestPiece))
    return llvm::createStringError(
        "it has groups of " + Twine(module.largestGroup) + " and " +
        Twine(*llvm::min_element(matrix.groupSizes)) +
        " inputs, but compressed-tensors needs one size that divides " +
        Twine(matrix.columns));
  module.hasGroupIndices = !matrix.permutation.empty();
  return llvm::Error::success();
}

llvm::Error CompressedWriter::addQuantized(ArrayRef<std::string> names,
                                           MatrixReader read) {
  llvm::Expected<PackedMatrix> matrix = read();
  if (!matrix)
    return matrix.takeError();
  if (matrix->input.rounding == InputRounding::PerTensor)
    return llvm::createStringError("its input has one dynamic scale");
  if (matrix->rows == 0 || matrix->columns == 0)
    return llvm::createStringError("its weight is empty");
  dropDefaults(*matrix);
  Module module{{},           names.vec(),     std::move(read),
                matrix->rows, matrix->columns, matrix->scaleType};
  module.input = matrix->input;
  module.isSymmetric = matrix->zeroPoints.empty();
  if (llvm::Error error = describeGroups(*matrix, module))
    return error;
  for (int zeroPoint : matrix->zeroPoints)
    if (zeroPoint >> module.bits)
      return llvm::createStringError("a zero point of " + Twine(zeroPoint) +
                                     " does not fit in " + Twine(module.bits) +
                                     " bits");
  modules.push_back(std::move(module));
  return llvm::Error::success();
}

void CompressedWriter::addDense(ArrayContents array) {
  if (StringRef module = array.name;
      array.shape.size() == 2 && module.consume_back(".weight"))
    ignore(module);
  dense.push_back(std::move(array));
}

void CompressedWriter::addDequantized(StringRef name, qrt_dtype dtype,
                                      ArrayRef<int64_t> shape,
                                      MatrixReader read) {
  auto produce = [dtype,
                  read = std::move(read)](Consumer consume) -> llvm::Error {
    llvm::Expected<PackedMatrix> matrix = read();
    if (!matrix)
      return matrix.takeError();
    std::string bytes(matrix->columns * getElementSize(dtype), 0);
    for (int64_t row = 0; row < matrix->rows; ++row) {
      std::vector<float> values = dequantizeRow(*matrix, row);
      if (llvm::Error error = convertElements(
              ElementType::get(QRT_F32),
              reinterpret_cast<const char *>(values.data()),
              ElementType::get(dtype), bytes.data(), matrix->columns))
        return error;
      consume(bytes);
    }
    return llvm::Error::success();
  };
  addDense({name.str(), dtype, llvm::to_vector(shape), std::move(produce)});
}

static llvm::Error copyRows(const CheckpointTensor &tensor, qrt_dtype dtype,
                            Consumer consume) {
  llvm::Expected<StoredArray> array = tensor.openWhole();
  if (!array)
    return array.takeError();
  constexpr int64_t kElementsPerStep = 1 << 20;
  int64_t rows = array->getNumRows(),
          total = getNumElements(array->getLayout().shape);
  if (total == 0)
    return llvm::Error::success();
  int64_t step = std::max<int64_t>(kElementsPerStep / (total / rows), 1);
  for (int64_t row = 0; row < rows; row += step) {
    llvm::Expected<HostTensor> piece =
        array->readRows(row, std::min(step, rows - row), dtype);
    if (!piece)
      return piece.takeError();
    consume(getBytes(*piece));
  }
  return llvm::Error::success();
}

llvm::Error CompressedWriter::addCopy(StringRef name,
                                      const CheckpointTensor &tensor) {
  llvm::Expected<StoredArray> array = tensor.openWhole();
  if (!array)
    return addContext(tensor.describe(), array.takeError());
  const ArrayLayout &layout = array->getLayout();
  qrt_dtype dtype = layout.type.getDtype();
  addDense(
      {name.str(), dtype, layout.shape, [&tensor, dtype](Consumer consume) {
         return addContext(tensor.describe(), copyRows(tensor, dtype, consume));
       }});
  return llvm::Error::success();
}

/// Loaders want one scheme for the layers that they fuse. So layers that were
/// quantized alike get one group size, whatever their last group.
void CompressedWriter::finish() {
  // By width and largest group.
  std::map<std::pair<int, int64_t>, std::vector<Module *>> families;
  for (Module &module : modules)
    if (module.groupSize != 0)
      families[{module.bits, module.largestGroup}].push_back(&module);
  // A narrow layer has one group, which is short or whole.
  for (Module &module : modules)
    if (auto family = families.lower_bound({module.bits, module.columns});
        module.groupSize == 0 && family != families.end() &&
        family->first.first == module.bits)
      family->second.push_back(&module);
  for (const auto &[key, members] : families) {
    int64_t size = 0;
    for (const Module *module : members)
      size = std::gcd(size,
                      module->groupSize ? module->groupSize : module->columns);
    if (size >= std::min(key.second, kSmallestPiece))
      for (Module *module : members)
        module->groupSize = size;
  }
  for (const Module &module : modules)
    for (const std::string &name : module.names)
      ignored.erase(name);
}

//===----------------------------------------------------------------------===//
// The config
//===----------------------------------------------------------------------===//

json::Object CompressedWriter::getConfig() const {
  std::vector<json::Object> schemes;
  std::vector<std::vector<std::string>> lists;
  std::set<StringRef> formats;
  for (const Module &module : modules) {
    json::Object scheme = module.toJson();
    size_t index = llvm::find(schemes, scheme) - schemes.begin();
    if (index == schemes.size()) {
      schemes.push_back(std::move(scheme));
      lists.emplace_back();
    }
    llvm::append_range(lists[index], module.names);
    formats.insert(module.getFormat());
  }
  lists.emplace_back(ignored.begin(), ignored.end());
  std::vector<json::Array> targets = chooseTargets(lists);
  // A class also covers modules that a loader renames. Among several schemes it
  // would capture vLLM's fused layers, and vLLM's head is of another class.
  if (schemes.size() == 1) {
    targets.front() = json::Array{"Linear"};
    for (const std::string &name : lists.front())
      if (StringRef(name).ends_with("lm_head"))
        targets.front().push_back(name);
  }

  json::Object groups;
  for (auto [index, scheme] : llvm::enumerate(schemes)) {
    scheme["targets"] = std::move(targets[index]);
    groups["group_" + std::to_string(index)] = std::move(scheme);
  }
  return json::Object{
      {"quant_method", "compressed-tensors"},
      {"quantization_status", "compressed"},
      {"format", formats.size() == 1 ? *formats.begin() : "mixed-precision"},
      {"config_groups", std::move(groups)},
      {"ignore", std::move(targets.back())}};
}

//===----------------------------------------------------------------------===//
// The tensors
//===----------------------------------------------------------------------===//

template <typename T>
static StringRef asBytes(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()),
          values.size() * sizeof(T)};
}

/// For each group of the file, the group of the matrix that it is a piece of.
static std::vector<int64_t> getWholeGroups(const Module &module,
                                           const PackedMatrix &matrix) {
  std::vector<int64_t> groups;
  for (auto [group, size] : llvm::enumerate(matrix.groupSizes))
    groups.insert(groups.end(), module.groupSize ? size / module.groupSize : 1,
                  int64_t(group));
  return groups;
}

/// Packed codes have the offset of ours. Plain ones are signed.
static void writeCodes(const Module &module, const PackedMatrix &matrix,
                       Consumer consume) {
  int offset = module.isPacked() ? 0 : 128;
  int64_t size = module.isPacked()
                     ? 4 * getNumWords(module.columns, module.bits)
                     : module.columns;
  for (int64_t row = 0; row < module.rows; ++row) {
    std::vector<uint8_t> bytes(size);
    forEachCode(matrix, row,
                [&, data = bytes.data()](int64_t column, int code, int, float) {
                  writeCode(data, column, module.bits, code ^ offset);
                });
    consume(asBytes(bytes));
  }
}

static void writeScales(const Module &module, const PackedMatrix &matrix,
                        Consumer consume) {
  std::vector<int64_t> groups = getWholeGroups(module, matrix);
  int64_t size = getElementSize(matrix.scaleType);
  for (int64_t row = 0; row < module.rows; ++row)
    for (int64_t group : groups)
      consume({&matrix.scales[(row * matrix.groupSizes.size() + group) * size],
               size_t(size)});
}

static void writePlainZeroPoints(const Module &module,
                                 const PackedMatrix &matrix, Consumer consume) {
  std::vector<int64_t> groups = getWholeGroups(module, matrix);
  std::vector<int8_t> values;
  for (int64_t row = 0; row < module.rows; ++row)
    for (int64_t group : groups)
      values.push_back(int8_t(getZeroPoint(matrix, row, group) - 128));
  consume(asBytes(values));
}

/// Each group has a stream of bits down its column of words.
static void writePackedZeroPoints(const Module &module,
                                  const PackedMatrix &matrix,
                                  Consumer consume) {
  std::vector<int64_t> groups = getWholeGroups(module, matrix);
  int64_t height = getNumWords(module.rows, module.bits);
  std::vector<uint32_t> words(height * groups.size());
  for (auto [index, group] : llvm::enumerate(groups)) {
    std::vector<uint8_t> stream(4 * height);
    for (int64_t row = 0; row < module.rows; ++row)
      writeCode(stream.data(), row, module.bits,
                getZeroPoint(matrix, row, group));
    for (int64_t word = 0; word < height; ++word)
      std::memcpy(&words[word * groups.size() + index], &stream[4 * word], 4);
  }
  consume(asBytes(words));
}

static void writeGroupIndices(const Module &module, const PackedMatrix &matrix,
                              Consumer consume) {
  std::vector<int32_t> indices(module.columns);
  for (auto [position, column] : llvm::enumerate(matrix.permutation))
    indices[column] = int32_t(position / module.groupSize);
  consume(asBytes(indices));
}

static void addTensors(const Module &module,
                       std::vector<ArrayContents> &arrays) {
  auto addDerived = [&](StringRef name, qrt_dtype dtype,
                        SmallVector<int64_t> shape, auto *write) {
    arrays.push_back({(module.names.front() + "." + name).str(), dtype,
                      std::move(shape),
                      [&module, write](Consumer consume) -> llvm::Error {
                        llvm::Expected<PackedMatrix> matrix = module.read();
                        if (!matrix)
                          return matrix.takeError();
                        write(module, *matrix, consume);
                        return llvm::Error::success();
                      }});
  };
  auto addVector = [&](StringRef name, qrt_dtype dtype, const auto &values) {
    arrays.push_back({(module.names.front() + "." + name).str(),
                      dtype,
                      {int64_t(values.size())},
                      [values](Consumer consume) {
                        consume(asBytes(values));
                        return llvm::Error::success();
                      }});
  };
  int64_t rows = module.rows, columns = module.columns,
          groups = getNumGroups(columns, module.groupSize);
  addDerived("weight_scale", module.scaleType, {rows, groups}, writeScales);
  if (module.isPacked()) {
    addDerived("weight_packed", QRT_I32,
               {rows, getNumWords(columns, module.bits)}, writeCodes);
    addVector("weight_shape", QRT_I64, std::vector{rows, columns});
    if (!module.isSymmetric)
      addDerived("weight_zero_point", QRT_I32,
                 {getNumWords(rows, module.bits), groups},
                 writePackedZeroPoints);
  } else {
    addDerived("weight", QRT_I8, {rows, columns}, writeCodes);
    if (!module.isSymmetric)
      addDerived("weight_zero_point", QRT_I8, {rows, groups},
                 writePlainZeroPoints);
  }
  if (module.hasGroupIndices)
    addDerived("weight_g_idx", QRT_I32, {columns}, writeGroupIndices);
  if (module.input.rounding == InputRounding::Static) {
    addVector("input_scale", QRT_F32, std::vector{module.input.scale});
    if (!module.input.isSymmetric)
      addVector("input_zero_point", QRT_I8,
                std::vector{int8_t(module.input.zeroPoint)});
  }
}

llvm::Error
CompressedWriter::write(raw_ostream &os,
                        llvm::StringMap<std::string> metadata) const {
  std::vector<ArrayContents> arrays = dense;
  for (const Module &module : modules)
    addTensors(module, arrays);
  metadata["format"] = "pt";
  return writeSafetensors(os, arrays, metadata);
}

} // namespace mlir::qgraph
