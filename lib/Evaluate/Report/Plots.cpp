//===- Plots.cpp - The pictures of a report, as SVG -----------------------===//

#include "Dialect/Common.h"
#include "Evaluate/Report/ReportData.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

namespace mlir::qgraph {

using llvm::format;

std::string escapeMarkup(StringRef text) {
  std::string shown = escapeControls(text), markup;
  llvm::raw_string_ostream os(markup);
  llvm::printHTMLEscaped(
      llvm::json::isUTF8(shown) ? shown : llvm::json::fixUTF8(shown), os);
  return markup;
}

/// An exact layer would flatten the plot.
static std::optional<double> getPlotted(const std::optional<Energies> &sums) {
  if (sums && std::abs(sums->getSqnr()) < kExactDecibels)
    return sums->getSqnr();
  return std::nullopt;
}

void plotErrors(raw_ostream &os, ArrayRef<ReportedLayer> layers) {
  constexpr double kLeft = 52, kRight = 1090, kTop = 10, kBottom = 200;
  constexpr size_t kMaxLabels = 50, kMaxLabelBytes = 22;
  double least = kExactDecibels, most = -kExactDecibels;
  for (const ReportedLayer &layer : layers)
    for (auto sqnr : {getPlotted(layer.accumulated), getPlotted(layer.own)})
      if (sqnr) {
        least = std::min(least, *sqnr);
        most = std::max(most, *sqnr);
      }
  if (least > most) {
    os << "<p>No layer has a finite SQNR below 100 dB.</p>\n";
    return;
  }
  int tick = most - least > 30 ? 10 : 5;
  int low = int(std::floor(least / tick)) * tick,
      high = (int(std::floor(most / tick)) + 1) * tick;
  // Lower SQNR is drawn higher, so that error grows upwards.
  auto getY = [&](double sqnr) {
    return kTop + (sqnr - low) / (high - low) * (kBottom - kTop);
  };
  double step = (kRight - kLeft) / double(layers.size());

  os << "<svg viewBox='0 0 1100 285' role='img' aria-label='SQNR by layer'>\n";
  for (int sqnr = low; sqnr <= high; sqnr += tick)
    os << format("<path class='grid' d='M%g %.1fH%g'/>", kLeft, getY(sqnr),
                 kRight)
       << format("<text x='%g' y='%.1f' text-anchor='end'>%d dB</text>\n",
                 kLeft - 6, getY(sqnr) + 4, sqnr);
  std::string points;
  llvm::raw_string_ostream line(points);
  size_t stride = llvm::divideCeil(layers.size(), kMaxLabels);
  for (auto [index, layer] : llvm::enumerate(layers)) {
    double x = kLeft + (double(index) + 0.5) * step;
    double width = std::min(0.7 * step, 28.0);
    std::string name = escapeMarkup(layer.name);
    if (std::optional<double> own = getPlotted(layer.own))
      os << format("<rect class='own' x='%.2f' y='%.1f' width='%.2f' "
                   "height='%.1f'><title>",
                   x - width / 2, getY(*own), width, kBottom - getY(*own))
         << name << format(": own %.1f dB</title></rect>\n", *own);
    if (std::optional<double> sum = getPlotted(layer.accumulated)) {
      line << format("%.2f,%.1f ", x, getY(*sum));
      os << format("<circle class='sum' cx='%.2f' cy='%.1f' r='%.1f'><title>",
                   x, getY(*sum), std::min(3.0, step / 2))
         << name << format(": accumulated %.1f dB</title></circle>\n", *sum);
    }
    if (index % stride != 0)
      continue;
    StringRef tail = StringRef(layer.name).take_back(kMaxLabelBytes);
    os << format("<text text-anchor='end' transform='translate(%.1f %g) "
                 "rotate(-35)'>",
                 x + 3, kBottom + 12)
       << (tail.size() < layer.name.size() ? "&hellip;" : "")
       << escapeMarkup(tail) << "</text>\n";
  }
  os << "<polyline points='" << points << "'/></svg>\n";
}

void plotRange(raw_ostream &os, const ReportedRange &range) {
  constexpr double kLeft = 4, kWidth = 242, kHeight = 70;
  CoarseHistogram histogram(range.histogram);
  double low = std::min(histogram.start, range.getLow());
  double high = std::max(histogram.start +
                             histogram.width * double(histogram.counts.size()),
                         range.getHigh());
  auto getX = [&](double x) {
    return kLeft + (x - low) / (high - low) * kWidth;
  };
  os << "<svg viewBox='0 0 250 86' role='img' aria-label='Histogram'>"
     << format("<rect class='range' x='%.1f' y='1' width='%.1f' height='%g'/>",
               getX(range.getLow()),
               getX(range.getHigh()) - getX(range.getLow()), kHeight - 1)
     << format("<path class='bins' d='M%.1f %g", getX(histogram.start),
               kHeight);
  double peak = std::log1p(
      double(std::max<uint64_t>(*llvm::max_element(histogram.counts), 1)));
  double edge = histogram.start;
  for (uint64_t count : histogram.counts)
    os << format("V%.1fH%.1f",
                 kHeight - (kHeight - 6) * std::log1p(double(count)) / peak,
                 getX(edge += histogram.width));
  os << format("V%gZ'/><text x='%g' y='83'>%.3g</text>", kHeight, kLeft, low)
     << format("<text x='%g' y='83' text-anchor='end'>%.3g</text></svg>",
               kLeft + kWidth, high);
}

} // namespace mlir::qgraph
