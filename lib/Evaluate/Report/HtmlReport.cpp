//===- HtmlReport.cpp - A report as one self-contained page ---------------===//

#include "Evaluate/Report/PageAssets.h"
#include "Evaluate/Report/ReportData.h"
#include "Support/Tool.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

using llvm::format;

static void writeSummary(raw_ostream &os, const ReportData &report) {
  const ReportedModel &model = report.model, &reference = report.reference;
  os << "<h1>Quantization report</h1>\n<p>" << escapeMarkup(model.path)
     << " against " << escapeMarkup(reference.path) << ", on "
     << report.numSamples
     << (report.numSamples == 1 ? " sample; " : " samples; ")
     << escapeMarkup(report.device) << "</p>\n<div class='cards'>\n"
     << "<div>Weights<b>" << formatBytes(model.weightBytes)
     << "</b><small>reference " << formatBytes(reference.weightBytes);
  if (model.weightBytes > 0 && model.weightBytes < reference.weightBytes)
    os << format(", %.2f&times; smaller",
                 double(reference.weightBytes) / double(model.weightBytes));
  os << format("</small></div>\n<div>Time<b>%.3f ms</b><small>reference %.3f "
               "ms, speed-up %.2f&times;</small></div>\n",
               model.milliseconds, reference.milliseconds,
               reference.milliseconds / model.milliseconds);
  for (const ReportedOutput &output : report.outputs) {
    os << "<div>SQNR of " << escapeMarkup(output.name)
       << format("<b>%.2f dB</b><small>cosine %.6f", output.sums.getSqnr(),
                 output.sums.getCosine());
    if (std::optional<double> agreement = output.sums.getAgreement())
      os << format(", top-1 agreement %.1f%%", 100 * *agreement);
    if (output.kind == OutputKind::Logits)
      os << format(", KL %.3g", output.sums.getDivergence());
    if (output.kind == OutputKind::Labels)
      os << format(", equal %.1f%%", 100 * output.sums.getEqualShare());
    os << "</small></div>\n";
  }
  os << "</div>\n";
}

static void writeCell(raw_ostream &os, std::optional<double> x,
                      const char *pattern, double factor = 1) {
  os << "<td class='number'";
  if (!x) {
    os << ">&ndash;</td>";
    return;
  }
  // NaN is the worst SQNR.
  double key = std::isnan(*x) ? -1e300 : std::clamp(*x, -1e300, 1e300);
  os << format(" data-value='%.9g'>", key) << format(pattern, *x * factor)
     << "</td>";
}

static void writeLayerTable(raw_ostream &os, const ReportData &report) {
  os << "<h2>Layers</h2>\n<p>Click a heading to sort. A layer without a time "
        "is part of another's kernel, or runs as generated code. Only the "
        "CPU's kernels are timed.</p>\n<table id='layers'><thead><tr>"
        "<th class='number' aria-sort='ascending'><button>#</button></th>";
  for (StringRef title : {"Layer", "Kind", "Scheme"})
    os << "<th><button>" << title << "</button></th>";
  for (StringRef title :
       {"Accumulated dB", "Own dB", "Inputs alone dB", "Clipped %", "Time ms"})
    os << "<th class='number'><button>" << title << "</button></th>";
  os << "</tr></thead><tbody>\n";
  for (auto [index, layer] : llvm::enumerate(report.layers)) {
    writeCell(os << "<tr>", double(index + 1), "%.0f");
    os << "<td>" << escapeMarkup(layer.name);
    if (!layer.note.empty())
      os << "<br><small>" << escapeMarkup(layer.note) << "</small>";
    os << "</td><td>" << escapeMarkup(layer.kind) << "</td><td>"
       << escapeMarkup(layer.scheme) << "</td>";
    for (const auto &sums : {layer.accumulated, layer.own, layer.ownOfInputs})
      writeCell(os, sums ? std::optional(sums->getSqnr()) : std::nullopt,
                "%.1f");
    writeCell(os, report.getClippedShare(layer), "%.4f", 100);
    writeCell(os, layer.milliseconds, "%.3f");
    os << "</tr>\n";
  }
  os << "</tbody></table>\n";
}

static void writeRanges(raw_ostream &os, const ReportData &report) {
  os << "<h2>Ranges</h2>\n";
  if (report.ranges.empty()) {
    os << "<p>No activation has a static scale.</p>\n";
    return;
  }
  os << "<p>The nonzero values that reach each static rounding, counted on a "
        "log scale. The green box is the chosen range.</p>\n"
        "<div class='ranges'>\n";
  for (const ReportedRange &range : report.ranges) {
    double share =
        range.count ? double(range.clipped) / double(range.count) : 0;
    os << "<figure><figcaption>" << escapeMarkup(range.name)
       << format("<small>[%.3g, %.3g], %.4f%% clipped</small></figcaption>",
                 range.getLow(), range.getHigh(), 100 * share);
    plotRange(os, range);
    os << "</figure>\n";
  }
  os << "</div>\n";
}

static void writeGroups(raw_ostream &os, const ReportData &report) {
  os << "<h2>Sharing groups</h2>\n";
  if (report.groups.empty()) {
    os << "<p>No layer copies integers from one range to another.</p>\n";
    return;
  }
  os << "<table><tr><th>Range</th><th>Shared by</th><th>Through</th></tr>\n";
  for (const ReportedGroup &group : report.groups) {
    const ReportedRange &first = report.ranges[group.ranges.front()];
    os << format("<tr><td>[%.3g, %.3g]</td><td>", first.getLow(),
                 first.getHigh());
    llvm::interleaveComma(group.ranges, os, [&](size_t index) {
      os << escapeMarkup(report.ranges[index].name);
    });
    os << "</td><td>";
    llvm::interleaveComma(group.layers, os, [&](size_t index) {
      os << escapeMarkup(report.layers[index].name);
    });
    os << "</td></tr>\n";
  }
  os << "</table>\n";
}

void writeHtmlReport(raw_ostream &os, const ReportData &report) {
  writeSummary(os << kPageHead, report);
  if (!report.warning.empty())
    os << "<h2 class='own'>Warning</h2>\n<p>" << escapeMarkup(report.warning)
       << "</p>\n";
  os << "<h2>Error along the graph</h2>\n<p>SQNR of each layer's result; "
        "higher up is worse. <b class='sum'>Accumulated</b> is in the whole "
        "model, and <b class='own'>own</b> is on the reference's inputs.</p>\n";
  plotErrors(os, report.layers);
  os << "<h2>Mending the worst layers</h2>\n";
  if (!report.warning.empty() && report.recipe.empty()) {
    os << "<p>See the warning above.</p>\n";
  } else if (report.recipe.empty()) {
    os << "<p>No quantized product or embedding has a measured error of its "
          "own that a scheme of the target would lower.</p>\n";
  } else {
    os << "<p>Put these rules first in the recipe, and quantize "
          "again.</p>\n<pre>";
    llvm::printHTMLEscaped(report.recipe, os);
    os << "</pre>\n";
  }
  writeLayerTable(os, report);
  writeRanges(os, report);
  writeGroups(os, report);
  os << kPageTail;
}

} // namespace mlir::qgraph
