//===- JsonReport.cpp - A report as JSON ----------------------------------===//

#include "Evaluate/Report/ReportData.h"
#include "llvm/Support/JSON.h"

namespace mlir::qgraph {

namespace json = llvm::json;

constexpr int kReportVersion = 1;

static json::Value toJsonText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

/// JSON has no infinities, so those are strings.
static json::Value toJsonNumber(std::optional<double> x) {
  if (!x)
    return nullptr;
  if (std::isfinite(*x))
    return *x;
  return std::isnan(*x) ? "nan" : *x > 0 ? "inf" : "-inf";
}

static json::Value toJsonSqnr(const std::optional<Energies> &sums) {
  return sums ? toJsonNumber(sums->getSqnr()) : nullptr;
}

static json::Object toJson(const ReportedModel &model) {
  return json::Object{{"path", toJsonText(model.path)},
                      {"weight_bytes", model.weightBytes},
                      {"time_ms", model.milliseconds}};
}

static json::Object toJson(const ReportedOutput &output, const ReportData &) {
  const ErrorSums &sums = output.sums;
  auto getIf = [&](OutputKind kind, double figure) {
    return output.kind == kind ? toJsonNumber(figure) : nullptr;
  };
  return json::Object{
      {"name", toJsonText(output.name)},
      {"sqnr_db", toJsonNumber(sums.getSqnr())},
      {"cosine", toJsonNumber(sums.getCosine())},
      {"top1_agreement", toJsonNumber(sums.getAgreement())},
      {"kl", getIf(OutputKind::Logits, sums.getDivergence())},
      {"equal_share", getIf(OutputKind::Labels, sums.getEqualShare())}};
}

static json::Object toJson(const ReportedLayer &layer,
                           const ReportData &report) {
  return json::Object{
      {"name", toJsonText(layer.name)},
      {"kind", toJsonText(layer.kind)},
      {"scheme", toJsonText(layer.scheme)},
      {"accumulated_sqnr_db", toJsonSqnr(layer.accumulated)},
      {"own_sqnr_db", toJsonSqnr(layer.own)},
      {"input_sqnr_db", toJsonSqnr(layer.ownOfInputs)},
      {"clipped_share", toJsonNumber(report.getClippedShare(layer))},
      {"time_ms", toJsonNumber(layer.milliseconds)},
      {"ranges", json::Array(layer.ranges)},
      {"note", layer.note.empty() ? json::Value(nullptr) : layer.note}};
}

static json::Object toJson(const ReportedRange &range, const ReportData &) {
  CoarseHistogram histogram(range.histogram);
  return json::Object{
      {"name", toJsonText(range.name)},
      {"scale", range.grid.scale},
      {"zero_point", int64_t(range.grid.zeroPoint)},
      {"low", range.getLow()},
      {"high", range.getHigh()},
      {"count", range.count},
      {"clipped", range.clipped},
      {"histogram", json::Object{{"start", histogram.start},
                                 {"width", histogram.width},
                                 {"counts", json::Array(histogram.counts)},
                                 {"zeros", range.histogram.getZeros()}}}};
}

static json::Object toJson(const ReportedGroup &group,
                           const ReportData &report) {
  json::Array layers;
  for (size_t index : group.layers)
    layers.push_back(toJsonText(report.layers[index].name));
  return json::Object{{"ranges", json::Array(group.ranges)},
                      {"layers", std::move(layers)}};
}

void writeJsonReport(raw_ostream &os, const ReportData &report) {
  json::OStream out(os, /*IndentSize=*/1);
  auto writeList = [&](StringRef key, const auto &items) {
    out.attributeArray(key, [&] {
      for (const auto &item : items)
        out.value(toJson(item, report));
    });
  };
  out.object([&] {
    out.attribute("version", kReportVersion);
    out.attribute("model", toJson(report.model));
    out.attribute("reference", toJson(report.reference));
    out.attribute("device", toJsonText(report.device));
    out.attribute("samples", report.numSamples);
    writeList("outputs", report.outputs);
    writeList("layers", report.layers);
    writeList("ranges", report.ranges);
    writeList("groups", report.groups);
    out.attribute("recipe", report.recipe);
    out.attribute("warning", report.warning.empty()
                                 ? json::Value(nullptr)
                                 : toJsonText(report.warning));
  });
  os << "\n";
}

} // namespace mlir::qgraph
