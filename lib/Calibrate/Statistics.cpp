//===- Statistics.cpp - Saving and merging observers ----------------------===//

#include "Calibrate/Statistics.h"
#include "Formats/Tensors/Json.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

namespace mlir::qgraph {

using llvm::createStringError;
using llvm::Error;
namespace json = llvm::json;

constexpr llvm::StringLiteral kFormat = "qgraph-statistics";
constexpr uint64_t kVersion = 1;

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

/// The names of a function and of a site in it.
using SiteKey = std::pair<std::string, std::string>;

/// JSON holds only UTF-8, but a name in the IR can be any bytes.
static std::string toUtf8(StringRef name) {
  if (json::isUTF8(name))
    return name.str();
  std::string escaped;
  llvm::raw_string_ostream os(escaped);
  llvm::printEscapedString(name, os);
  return escaped;
}

static SiteKey getKey(AnnotateOp op) {
  auto function = op->getParentOfType<func::FuncOp>();
  return {function ? toUtf8(function.getName()) : "", toUtf8(op.getSite())};
}

void writeStatistics(raw_ostream &os, const Fingerprint &model,
                     MutableArrayRef<Probe> probes) {
  json::OStream file(os, /*IndentSize=*/2);
  auto writeSite = [](Probe &probe, raw_ostream &line) {
    json::OStream site(line);
    site.object([&] {
      auto [function, name] = getKey(probe.op);
      site.attribute("function", function);
      site.attribute("site", name);
      site.attribute("type", debugString(probe.op.getType()));
      site.attribute("observer", probe.observer->getName());
      probe.observer->save(site);
    });
  };
  file.object([&] {
    file.attribute("format", kFormat);
    file.attribute("version", kVersion);
    file.attribute("operations", model.operations);
    file.attribute("constants", model.constants);
    file.attributeArray("sites", [&] {
      for (Probe &probe : probes)
        file.rawValue([&](raw_ostream &line) { writeSite(probe, line); });
    });
  });
  os << "\n";
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

static llvm::Expected<json::Value> readJson(StringRef path) {
  if (llvm::sys::fs::get_file_type(path) ==
      llvm::sys::fs::file_type::character_file)
    return createStringError("it is a device, not a file");
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return llvm::errorCodeToError(buffer.getError());
  StringRef text = (*buffer)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  if (text.ltrim().empty())
    return createStringError("it is empty");
  if (!text.ltrim().starts_with("{"))
    return createStringError("it is not a statistics file");
  constexpr int kMaxDepth = 32;
  int depth = scanJsonDepth(text, kMaxDepth);
  if (depth > kMaxDepth)
    return createStringError("it is nested more than " + Twine(kMaxDepth) +
                             " levels deep");
  if (depth > 0)
    return createStringError("it is truncated");
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    return createStringError("it is not valid JSON: " +
                             llvm::toString(value.takeError()));
  return value;
}

static Error checkFormat(const json::Object &file) {
  if (file.getString("format") != kFormat)
    return createStringError("it is not a statistics file");
  const json::Value *field = file.get("version");
  uint64_t version = field ? field->getAsUINT64().value_or(0) : 0;
  if (version == 0)
    return createStringError("'version' must be a whole number from 1");
  if (version > kVersion)
    return createStringError("it has format version " + Twine(version) +
                             ", but this release reads up to version " +
                             Twine(kVersion));
  if (!file.getString("operations") || !file.getString("constants") ||
      !file.getArray("sites"))
    return createStringError("it needs the strings 'operations' and "
                             "'constants', and the array 'sites'");
  return Error::success();
}

static std::string describe(const SiteKey &key) {
  return "site '" + key.second + "' of @" + key.first;
}

static Error makeModelError(const Twine &cause) {
  return createStringError("it is from another model: " + cause);
}

/// The entry of `sites` for each probe.
static llvm::Expected<std::vector<const json::Object *>>
matchSites(const json::Array &sites, MutableArrayRef<Probe> probes) {
  std::map<SiteKey, const json::Object *> unmatched;
  for (auto [index, value] : llvm::enumerate(sites)) {
    const json::Object *site = value.getAsObject();
    for (StringRef field : {"function", "site", "type", "observer"})
      if (!site || !site->getString(field))
        return createStringError("entry " + Twine(index) +
                                 " of 'sites' needs the string '" + field +
                                 "'");
    SiteKey key(*site->getString("function"), *site->getString("site"));
    if (!unmatched.try_emplace(key, site).second)
      return createStringError("it lists " + describe(key) + " twice");
  }
  std::vector<const json::Object *> matched;
  for (Probe &probe : probes) {
    SiteKey key = getKey(probe.op);
    auto entry = unmatched.extract(key);
    if (!entry)
      return makeModelError("it lacks " + describe(key));
    StringRef savedType = *entry.mapped()->getString("type");
    if (std::string type = debugString(probe.op.getType()); savedType != type)
      return makeModelError(describe(key) + " is a " + savedType +
                            " there, but a " + type + " here");
    matched.push_back(entry.mapped());
  }
  if (!unmatched.empty())
    return makeModelError("it has " + describe(unmatched.begin()->first) +
                          ", which this model does not calibrate");
  return matched;
}

static Error mergeSite(const json::Object &site, Probe &probe) {
  StringRef observer = *site.getString("observer");
  if (!observer.equals_insensitive(probe.observer->getName()))
    return createStringError("it was observed with '" + observer +
                             "', but its spec asks for '" +
                             probe.observer->getName() + "'");
  return probe.observer->merge(site);
}

static Error mergeFile(StringRef path, const Fingerprint &model,
                       MutableArrayRef<Probe> probes) {
  llvm::Expected<json::Value> value = readJson(path);
  if (!value)
    return value.takeError();
  const json::Object &file = *value->getAsObject();
  if (Error error = checkFormat(file))
    return error;
  auto sites = matchSites(*file.getArray("sites"), probes);
  if (!sites)
    return sites.takeError();
  if (file.getString("operations") != model.operations)
    return makeModelError("the sites agree, but the operations differ");
  if (file.getString("constants") != model.constants)
    return makeModelError(
        "the operations agree, but the values of the constants differ");
  for (auto [site, probe] : llvm::zip_equal(*sites, probes))
    if (Error error = mergeSite(*site, probe))
      return createStringError(describe(getKey(probe.op)) + ": " +
                               llvm::toString(std::move(error)));
  return Error::success();
}

Error mergeStatistics(StringRef path, const Fingerprint &model,
                      MutableArrayRef<Probe> probes) {
  if (Error error = mergeFile(path, model, probes))
    return createStringError("cannot use the statistics in '" + path +
                             "': " + llvm::toString(std::move(error)));
  return Error::success();
}

} // namespace mlir::qgraph
