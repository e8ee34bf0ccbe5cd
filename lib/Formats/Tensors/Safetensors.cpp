//===- Safetensors.cpp - The safetensors format ---------------------------===//

#include "Formats/Tensors/TensorFile.h"

#include "Formats/Tensors/Json.h"
#include "llvm/Support/EndianStream.h"

namespace mlir::qgraph {

using Kind = ElementType::Kind;
namespace endian = llvm::support::endian;
namespace json = llvm::json;

static_assert(llvm::endianness::native == llvm::endianness::little,
              "safetensors data is little-endian");

static constexpr uint64_t kMaxHeaderBytes = 100'000'000;

/// The format's name of a type: `F32`, `BF16`, `I64`, `U8`, `BOOL`.
static std::string getTypeName(ElementType type) {
  if (type.kind == Kind::Bool)
    return "BOOL";
  if (type.kind == Kind::Unsigned)
    return "U" + std::to_string(type.size * 8);
  return type.getName().upper();
}

static std::optional<ElementType> parseTypeName(StringRef name) {
  // The first and the last of the enumeration.
  for (qrt_dtype dtype = QRT_F32; dtype <= QRT_U64; ++dtype)
    if (ElementType type = ElementType::get(dtype); getTypeName(type) == name)
      return type;
  return std::nullopt;
}

static llvm::Expected<StoredArray>
openArray(const std::shared_ptr<ByteSource> &source, uint64_t dataOffset,
          const json::Value &description) {
  std::string typeName;
  std::vector<int64_t> shape, range;
  json::Path::Root root;
  json::ObjectMapper mapper(description, root);
  if (!mapper || !mapper.map("dtype", typeName) ||
      !mapper.map("shape", shape) || !mapper.map("data_offsets", range) ||
      range.size() != 2 || range[0] < 0 || range[1] < range[0] ||
      llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return llvm::createStringError("malformed dtype, shape or data_offsets");
  std::optional<ElementType> type = parseTypeName(typeName);
  if (!type)
    return llvm::createStringError("unsupported element type " +
                                   quote(typeName));

  ArrayLayout layout{*type, llvm::to_vector(shape), /*isColumnMajor=*/false,
                     dataOffset + range[0]};
  llvm::Expected<uint64_t> numBytes = layout.getByteSize();
  if (!numBytes)
    return numBytes.takeError();
  if (*numBytes != static_cast<uint64_t>(range[1] - range[0]))
    return llvm::createStringError("expected " + Twine(*numBytes) +
                                   " bytes for shape " + formatShape(shape) +
                                   ", but data_offsets span " +
                                   Twine(range[1] - range[0]));
  return StoredArray(source, std::move(layout));
}

llvm::Expected<std::vector<ArrayEntry>>
listSafetensors(const std::shared_ptr<ByteSource> &source,
                llvm::StringMap<std::string> *metadata) {
  char prefix[sizeof(uint64_t)];
  if (llvm::Error error = source->read(0, prefix))
    return error;
  uint64_t length = endian::read64le(prefix);
  if (length > kMaxHeaderBytes)
    return llvm::createStringError(
        "safetensors header is past the limit of 100 MB");
  llvm::Expected<std::string> text = source->readString(sizeof(prefix), length);
  if (!text)
    return text.takeError();
  llvm::Expected<json::Object> descriptions =
      parseJsonObject(*text, "safetensors header");
  if (!descriptions)
    return descriptions.takeError();
  const json::Object *notes = descriptions->getObject("__metadata__");
  if (metadata && notes)
    for (const auto &field : *notes)
      if (std::optional<StringRef> value = field.second.getAsString())
        (*metadata)[field.first] = value->str();

  std::vector<ArrayEntry> entries;
  uint64_t dataOffset = sizeof(prefix) + length;
  for (const auto &field : *descriptions)
    if (field.first != "__metadata__")
      entries.push_back(
          {field.first.str(), [source, dataOffset, description = field.second] {
             return openArray(source, dataOffset, description);
           }});
  llvm::sort(entries, [](const ArrayEntry &lhs, const ArrayEntry &rhs) {
    return StringRef(lhs.name).compare_numeric(rhs.name) < 0;
  });
  return entries;
}

llvm::Error writeSafetensors(raw_ostream &os, ArrayRef<ArrayContents> arrays,
                             const llvm::StringMap<std::string> &metadata) {
  // Widest elements first, so that every array is aligned without padding.
  auto sorted = llvm::to_vector(llvm::make_pointer_range(arrays));
  llvm::sort(sorted, [](const ArrayContents *lhs, const ArrayContents *rhs) {
    return std::pair(-getElementSize(lhs->dtype), lhs) <
           std::pair(-getElementSize(rhs->dtype), rhs);
  });

  json::Object descriptions;
  int64_t offset = 0;
  for (const ArrayContents *array : sorted) {
    ElementType type = ElementType::get(array->dtype);
    int64_t end = offset + getNumElements(array->shape) * type.size;
    descriptions[array->name] =
        json::Object{{"dtype", getTypeName(type)},
                     {"shape", json::Array(array->shape)},
                     {"data_offsets", {offset, end}}};
    offset = end;
  }
  json::Object notes;
  for (const auto &[key, value] : metadata)
    notes[key] = value;
  if (!notes.empty())
    descriptions["__metadata__"] = std::move(notes);
  std::string header;
  llvm::raw_string_ostream(header) << json::Value(std::move(descriptions));
  header.resize(llvm::alignTo(header.size(), 8), ' ');

  endian::write<uint64_t>(os, header.size(), llvm::endianness::little);
  os << header;
  for (const ArrayContents *array : sorted)
    if (llvm::Error error = array->bytes([&](StringRef piece) { os << piece; }))
      return error;
  return llvm::Error::success();
}

} // namespace mlir::qgraph
