//===- Tensors.cpp - Reading a tensor file in every way -------------------===//

#include "Tensors.h"

#include "Formats/Tensors/Samples.h"
#include "Formats/Tensors/TensorFile.h"
#include "llvm/Support/Endian.h"

namespace mlir::qgraph {

using llvm::expectedToOptional;

/// The type that holds every value of `stored`, then narrower ones.
static SmallVector<qrt_dtype> getTargetTypes(ElementType stored) {
  if (stored.isFloat())
    return {QRT_F64, QRT_F32, QRT_F16, QRT_BF16};
  return {QRT_I64, QRT_I8, QRT_U8, QRT_BOOL};
}

/// Reads the last row and then the first, so that an archive has to rewind.
static void checkRows(StoredArray &array, const HostTensor &whole) {
  if (array.getNumRows() == 0)
    return;
  for (int64_t index : {array.getNumRows() - 1, int64_t{0}}) {
    auto row = expectedToOptional(array.readRows(index, 1, whole.dtype));
    check(row.has_value(), "a row of a readable array is readable");
    StringRef bytes = getBytes(*row);
    check(bytes == getBytes(whole).substr(index * bytes.size(), bytes.size()),
          "a row equals its part of the whole");
  }
}

static std::string readWhole(StoredArray &array) {
  std::string values;
  if (array.getNumStoredRows() < array.getNumRows())
    return values;
  for (qrt_dtype dtype : getTargetTypes(array.getLayout().type)) {
    auto whole =
        expectedToOptional(array.readRows(0, array.getNumRows(), dtype));
    if (!whole)
      break;
    checkRows(array, *whole);
    values += formatType(dtype, whole->shape);
    values += getBytes(*whole);
  }
  return values;
}

static void readSamples(StringRef path, ArrayRef<TensorSignature> arguments) {
  // A few bytes can hold millions of empty samples.
  constexpr size_t kMaxSamples = 8;
  auto reader = expectedToOptional(
      SampleReader::open(path, arguments, /*splitDynamicBatch=*/true));
  if (!reader)
    return;
  size_t count = (*reader)->size();
  for (size_t i = count - std::min(count, kMaxSamples); i < count; ++i) {
    auto sample = expectedToOptional((*reader)->read(i));
    if (!sample)
      return;
    for (auto [tensor, argument] : llvm::zip_equal(sample->tensors, arguments))
      check(llvm::equal(tensor.shape, argument.shape,
                        [](int64_t actual, int64_t expected) {
                          return expected < 0 || actual == expected;
                        }),
            "a sample has the shape of its argument");
  }
}

std::string readTensors(StringRef file) {
  std::string path = writeInput(file), values;
  auto entries = expectedToOptional(listArrays(path));
  if (!entries)
    return values;
  std::vector<TensorSignature> stacked, dynamic, fixed;
  for (const ArrayEntry &entry : *entries) {
    std::optional<StoredArray> array = expectedToOptional(entry.open());
    if (!array)
      continue;
    values += readWhole(*array);
    ArrayRef<int64_t> shape = array->getLayout().shape;
    qrt_dtype dtype = array->getLayout().type.isFloat() ? QRT_F32 : QRT_I32;
    stacked.push_back(
        {entry.name, dtype, llvm::to_vector(shape.drop_front(!shape.empty()))});
    dynamic.push_back({"", dtype, SmallVector<int64_t>(shape.size(), -1)});
    fixed.push_back({fixed.empty() ? "x" : "y", dtype, {2, 3}});
  }
  for (const auto &arguments : {stacked, dynamic, fixed})
    readSamples(path, arguments);
  return values;
}

size_t mutateNpy(uint8_t *data, size_t size, size_t maxSize, unsigned seed) {
  constexpr size_t kLengthAt = 8, kHeaderAt = 10;
  size = LLVMFuzzerMutate(data, size, maxSize);
  StringRef file = llvm::toStringRef(ArrayRef(data, size));
  size_t end = file.find('\n', kHeaderAt);
  if (seed % 4 != 0 && file.starts_with(kNpyMagic.str() + "\1") &&
      end != StringRef::npos)
    llvm::support::endian::write16le(data + kLengthAt, end + 1 - kHeaderAt);
  return size;
}

size_t mutateSafetensors(uint8_t *data, size_t size, size_t maxSize,
                         unsigned seed) {
  constexpr size_t kHeaderAt = sizeof(uint64_t);
  size = LLVMFuzzerMutate(data, size, maxSize);
  int depth = 0;
  for (size_t i = kHeaderAt; seed % 4 != 0 && i < size; ++i) {
    depth += (data[i] == '{') - (data[i] == '}');
    if (depth == 0) {
      llvm::support::endian::write64le(data, i + 1 - kHeaderAt);
      break;
    }
  }
  return size;
}

} // namespace mlir::qgraph
