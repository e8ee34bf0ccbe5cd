//===- Json.cpp - Parsing JSON that may be damaged ------------------------===//

#include "Formats/Json.h"

#include "Formats/ByteSource.h"

namespace mlir::qgraph {

namespace json = llvm::json;

static constexpr uint64_t kMaxFileBytes = 100'000'000;
static constexpr int kMaxDepth = 16;

int scanJsonDepth(StringRef text, int limit) {
  int depth = 0;
  bool isInString = false;
  for (size_t i = 0; i < text.size() && depth >= 0 && depth <= limit; ++i) {
    char c = text[i];
    if (c == '"')
      isInString = !isInString;
    else if (isInString)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth;
}

llvm::Expected<json::Object> parseJsonObject(StringRef text, StringRef what) {
  if (scanJsonDepth(text, kMaxDepth) > kMaxDepth)
    return llvm::createStringError(what + " nests deeper than " +
                                   Twine(kMaxDepth) + " levels");
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    return addContext("malformed " + what, value.takeError());
  if (json::Object *object = value->getAsObject())
    return std::move(*object);
  return llvm::createStringError("malformed " + what + ": expected an object");
}

static llvm::Expected<json::Object> readFile(StringRef path) {
  std::shared_ptr<ByteSource> source;
  if (llvm::Error error = ByteSource::open(path).moveInto(source))
    return error;
  if (source->size() > kMaxFileBytes)
    return llvm::createStringError("file is past the limit of 100 MB");
  llvm::Expected<std::string> text = source->readString(0, source->size());
  if (!text)
    return text.takeError();
  return parseJsonObject(*text, "JSON");
}

llvm::Expected<json::Object> readJsonObject(StringRef path) {
  llvm::Expected<json::Object> object = readFile(path);
  if (!object)
    return addContext("'" + path + "'", object.takeError());
  return object;
}

} // namespace mlir::qgraph
