//===- Json.cpp - Parsing JSON that may be damaged ------------------------===//

#include "Formats/Tensors/Json.h"

#include "Formats/Tensors/ByteSource.h"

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

/// Python writes floats that are not finite as words that JSON lacks.
static std::string replacePythonWords(StringRef text) {
  std::string result;
  bool isInString = false;
  while (!text.empty()) {
    bool startsWord = !isInString && !result.empty() &&
                      StringRef(":,[- \t\r\n").contains(result.back());
    if (startsWord && text.consume_front("Infinity")) {
      result += "1e999   ";
    } else if (startsWord && text.consume_front("NaN")) {
      result += "null";
    } else {
      StringRef step = text.take_front(text.front() == '\\' ? 2 : 1);
      isInString ^= step == "\"";
      result += step;
      text = text.drop_front(step.size());
    }
  }
  return result;
}

llvm::Expected<json::Object> parseJsonObject(StringRef text, StringRef what) {
  if (scanJsonDepth(text, kMaxDepth) > kMaxDepth)
    return llvm::createStringError(what + " nests deeper than " +
                                   Twine(kMaxDepth) + " levels");
  llvm::Expected<json::Value> value = json::parse(replacePythonWords(text));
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
