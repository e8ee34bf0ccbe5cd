//===- Channels.cpp - What samples show of each input channel -------------===//

#include "Algorithms/Channels.h"
#include "Analysis/Layout.h"
#include "qgraph/Kind.h"

#include <numeric>

namespace mlir::qgraph {

static double measureEnergy(ArrayRef<float> row) {
  constexpr size_t kLanes = 8;
  std::array<double, kLanes> sums = {};
  for (; row.size() >= kLanes; row = row.drop_front(kLanes))
    for (size_t lane = 0; lane < kLanes; ++lane)
      sums[lane] += double(row[lane]) * row[lane];
  for (double x : row)
    sums[0] += x * x;
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// Adds a row to the statistics, and returns the weight that it got.
static double addRow(ChannelStatistics &channels, ArrayRef<float> row,
                     bool isToken) {
  constexpr size_t kKeptRows = 64;
  double energy = measureEnergy(row);
  if (!std::isnormal(energy))
    return 0;
  double weight = isToken ? 1 / energy : 1;
  channels.weights += weight;
  float *lows = channels.lows.data(), *highs = channels.highs.data();
  float *peaks = channels.peaks[channels.batches % 2].data();
  double *squares = channels.squares.data();
  for (size_t k = 0; k < row.size(); ++k) {
    float x = row[k];
    lows[k] = x < lows[k] ? x : lows[k];
    highs[k] = x > highs[k] ? x : highs[k];
    peaks[k] = std::abs(x) > peaks[k] ? std::abs(x) : peaks[k];
    squares[k] += weight * x * x;
  }

  // Reservoir sampling: each row so far is kept with the same probability.
  size_t slot = channels.random() % ++channels.rows;
  if (channels.kept.size() < kKeptRows) {
    slot = channels.kept.size();
    channels.kept.emplace_back(row.size());
  }
  if (slot < kKeptRows)
    llvm::transform(
        row, channels.kept[slot].begin(),
        [root = std::sqrt(weight)](float x) { return float(x * root); });
  return weight;
}

Watch ChannelStatistics::watch(const Layer &layer) {
  const LayerOperand &input = layer.operands.front();
  size_t width = getCanonicalShape(input).back();
  for (std::vector<float> *values : {&lows, &highs, &peaks[0], &peaks[1]})
    values->resize(width);
  squares.resize(width);
  return {input.edge, input.layout,
          [this, width,
           isToken = !isConvolution(layer)](const WatchedTensor &seen) {
            double largest = 0;
            for (size_t first = 0; first < seen.values.size(); first += width)
              largest = std::max(
                  largest,
                  addRow(*this, seen.values.slice(first, width), isToken));
            largestWeights += largest;
            batches += largest != 0;
            examples =
                isToken ? rows : examples + (largest != 0) * seen.shape.front();
          }};
}

std::vector<float> weighRows(const Layer &layer, const WatchedTensor &input) {
  constexpr double kUsual = 4;
  size_t width = input.shape.back();
  std::vector<double> energies;
  for (size_t first = 0; first < input.values.size(); first += width)
    energies.push_back(measureEnergy(input.values.slice(first, width)));
  SmallVector<double> normal = llvm::filter_to_vector(
      energies, [](double x) { return std::isnormal(x); });
  double most = INFINITY;
  if (!isConvolution(layer) && !normal.empty()) {
    double *median = normal.begin() + normal.size() / 2;
    std::nth_element(normal.begin(), median, normal.end());
    most = kUsual * *median;
  }
  std::vector<float> weights(energies.size());
  for (auto [weight, energy] : llvm::zip_equal(weights, energies))
    weight = !std::isfinite(energy) ? 0
             : energy > most        ? float(most / energy)
                                    : 1;
  return weights;
}

} // namespace mlir::qgraph
