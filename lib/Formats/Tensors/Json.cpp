//===- Json.cpp - Parsing JSON that may be damaged ------------------------===//

#include "Formats/Tensors/Json.h"

#include "Formats/Tensors/ByteSource.h"

namespace mlir::qgraph {

namespace json = llvm::json;

static constexpr uint64_t kMaxFileBytes = 100'000'000;
static constexpr int kMaxDepth = 16;

StringRef takeJsonPiece(StringRef &text) {
  size_t last = 0;
  if (text.front() == '"')
    for (last = 1; last < text.size() && text[last] != '"'; ++last)
      last += text[last] == '\\';
  StringRef piece = text.take_front(last + 1);
  text = text.drop_front(piece.size());
  return piece;
}

int scanJsonDepth(StringRef text, int limit) {
  int depth = 0;
  while (!text.empty() && depth >= 0 && depth <= limit) {
    char c = takeJsonPiece(text).front();
    depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth;
}

/// Python writes floats that are not finite as words that JSON lacks.
static std::string replacePythonWords(StringRef text) {
  std::string result;
  while (!text.empty()) {
    bool startsWord =
        !result.empty() && StringRef(":,[- \t\r\n").contains(result.back());
    if (startsWord && text.consume_front("Infinity"))
      result += "1e999   ";
    else if (startsWord && text.consume_front("NaN"))
      result += "null";
    else
      result += takeJsonPiece(text);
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

static llvm::Expected<std::string> readText(StringRef path) {
  std::shared_ptr<ByteSource> source;
  if (llvm::Error error = ByteSource::open(path).moveInto(source))
    return error;
  if (source->size() > kMaxFileBytes)
    return llvm::createStringError("file is past the limit of 100 MB");
  return source->readString(0, source->size());
}

llvm::Expected<json::Object> readJsonObject(StringRef path, std::string *text) {
  llvm::Expected<std::string> contents = readText(path);
  if (!contents)
    return addContext("'" + path + "'", contents.takeError());
  if (text)
    *text = *contents;
  return addContext("'" + path + "'", parseJsonObject(*contents, "JSON"));
}

} // namespace mlir::qgraph
