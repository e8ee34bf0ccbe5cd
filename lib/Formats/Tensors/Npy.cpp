//===- Npy.cpp - NumPy's single-array format ------------------------------===//

#include "Formats/Tensors/TensorFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

namespace mlir::qgraph {

using Kind = ElementType::Kind;
namespace endian = llvm::support::endian;

static constexpr uint64_t kMaxNpyHeaderBytes = 1 << 20;
static constexpr std::pair<char, Kind> kKindCodes[] = {{'f', Kind::Float},
                                                       {'i', Kind::Signed},
                                                       {'u', Kind::Unsigned},
                                                       {'b', Kind::Bool}};

/// Parses a type such as `<f4`.
static std::optional<ElementType> parseDescriptor(StringRef text) {
  ElementType type;
  if (text.starts_with("<"))
    type.order = llvm::endianness::little;
  else if (text.starts_with(">"))
    type.order = llvm::endianness::big;
  text = text.ltrim("<>|=");
  for (auto [code, kind] : kKindCodes) {
    type.kind = kind;
    if (text.starts_with(code) &&
        !text.drop_front().getAsInteger(10, type.size) && type.isValid())
      return type;
  }
  return std::nullopt;
}

namespace {
/// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  llvm::Expected<ArrayLayout> parse() {
    std::optional<StringRef> descriptor;
    std::optional<bool> isColumnMajor;
    std::optional<SmallVector<int64_t>> shape;
    bool isValid = consume("{");
    while (isValid && !consume("}")) {
      std::optional<StringRef> key = parseString();
      isValid = key && consume(":");
      if (key == "descr" && consume("["))
        return llvm::createStringError("structured arrays are not supported");
      if (key == "descr")
        descriptor = parseString();
      else if (key == "fortran_order")
        isColumnMajor = parseBool();
      else if (key == "shape")
        shape = parseShape();
      consume(",");
    }
    if (!isValid || !descriptor || !isColumnMajor || !shape)
      return llvm::createStringError("malformed .npy header");
    std::optional<ElementType> type = parseDescriptor(*descriptor);
    if (!type)
      return llvm::createStringError(
          "expected float, integer or bool elements, but got NumPy type " +
          quote(*descriptor));
    return ArrayLayout{*type, std::move(*shape), *isColumnMajor};
  }

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  std::optional<StringRef> parseString() {
    for (StringRef mark : {"'", "\""}) {
      if (!consume(mark))
        continue;
      auto [contents, rest] = text.split(mark);
      text = rest;
      return contents;
    }
    return std::nullopt;
  }

  std::optional<bool> parseBool() {
    if (consume("True"))
      return true;
    if (consume("False"))
      return false;
    return std::nullopt;
  }

  std::optional<SmallVector<int64_t>> parseShape() {
    if (!consume("("))
      return std::nullopt;
    SmallVector<int64_t> shape;
    while (!consume(")")) {
      int64_t extent = 0;
      if (text.consumeInteger(10, extent) || extent < 0)
        return std::nullopt;
      shape.push_back(extent);
      consume("L"); // Python 2 marks long integers.
      consume(",");
    }
    return shape;
  }

  StringRef text;
};
} // namespace

llvm::Expected<StoredArray> openNpy(const std::shared_ptr<ByteSource> &source) {
  // The magic, two version bytes, and a header length of two or four bytes.
  llvm::Expected<std::string> prefix = source->readString(0, 12);
  if (!prefix)
    return prefix.takeError();
  if (!StringRef(*prefix).starts_with(kNpyMagic))
    return llvm::createStringError("not in .npy format");
  int version = static_cast<uint8_t>((*prefix)[6]);
  if (version < 1 || version > 3)
    return llvm::createStringError("expected .npy version 1 to 3, but got " +
                                   Twine(version));
  uint64_t start = version == 1 ? 10 : 12;
  uint64_t length = version == 1 ? endian::read16le(&(*prefix)[8])
                                 : endian::read32le(&(*prefix)[8]);
  if (length > kMaxNpyHeaderBytes)
    return llvm::createStringError(".npy header is past the limit of 1 MiB");

  llvm::Expected<std::string> header = source->readString(start, length);
  if (!header)
    return header.takeError();
  llvm::Expected<ArrayLayout> layout = HeaderParser(*header).parse();
  if (!layout)
    return layout.takeError();
  layout->offset = start + length;
  llvm::Expected<uint64_t> numBytes = layout->getByteSize();
  if (!numBytes)
    return numBytes.takeError();
  if (source->size() > layout->offset + *numBytes)
    return llvm::createStringError(
        Twine(source->size() - layout->offset - *numBytes) +
        " bytes follow the array of shape " + formatShape(layout->shape) +
        "; a .npy file holds one array");
  return StoredArray(source, std::move(*layout));
}

static std::string encodeHeader(ElementType type, ArrayRef<int64_t> shape) {
  std::string header = "{'descr': '";
  header += type.order == llvm::endianness::little ? '<' : '>';
  for (auto [code, kind] : kKindCodes)
    if (kind == type.kind)
      header += code;
  header += std::to_string(type.size) + "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : shape)
    header += std::to_string(extent) + ", ";
  header += "), }";

  std::string prefix = kNpyMagic.str() + std::string("\1\0\0\0", 4);
  header.resize(llvm::alignTo(prefix.size() + header.size() + 1, 64) -
                    prefix.size(),
                ' ');
  header.back() = '\n';
  endian::write16le(&prefix[8], header.size());
  return prefix + header;
}

ByteProducer encodeNpy(const ArrayContents &array) {
  return [array](function_ref<void(StringRef)> consume) {
    bool isWidened = array.dtype == QRT_BF16;
    consume(encodeHeader(ElementType::get(isWidened ? QRT_F32 : array.dtype),
                         array.shape));
    if (!isWidened)
      return array.bytes(consume);
    return array.bytes([&](StringRef piece) {
      SmallVector<uint32_t> floats;
      for (size_t i = 0; i < piece.size(); i += 2)
        floats.push_back(
            uint32_t{endian::read16(piece.data() + i, llvm::endianness::native)}
            << 16);
      consume({reinterpret_cast<const char *>(floats.data()),
               floats.size_in_bytes()});
    });
  };
}

} // namespace mlir::qgraph
