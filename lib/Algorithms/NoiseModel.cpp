//===- NoiseModel.cpp - Predicting the error of a rounded layer -----------===//

#include "Algorithms/ChannelScaling.h"
#include "Numerics/NumberFormat.h"

namespace mlir::qgraph {

/// The mean over the rows of weight * step^2.
static double predictInputNoise(const ChannelStatistics &channels,
                                SpecAttr spec, ArrayRef<float> scales) {
  double noise = 0;
  float low = 0, high = 0;
  if (!spec.getDynamic()) {
    for (auto [k, scale] : llvm::enumerate(scales)) {
      low = std::min(low, channels.lows[k] / scale);
      high = std::max(high, channels.highs[k] / scale);
    }
    // The weakest token may be the one that matters, as a class token does.
    // So this takes the geometric mean of the usual and the largest weight.
    return std::pow(NumberFormat::get(spec).getStep<double>(low, high), 2) *
           std::sqrt(channels.weights / double(channels.rows) *
                     channels.largestWeights / double(channels.batches));
  }
  for (const std::vector<float> &row : channels.kept) {
    high = 0;
    for (auto [x, scale] : llvm::zip_equal(row, scales))
      high = std::max(high, std::abs(x) / scale);
    noise += std::pow(NumberFormat::get(spec).getStep<double>(0, high), 2);
  }
  return noise / double(channels.kept.size());
}

Prediction predictError(const ChannelStatistics &channels, WeightMatrix &matrix,
                        const LayerConfig &config, ArrayRef<float> scales) {
  // This many rows, evenly spaced, stand for all.
  constexpr int64_t kEnoughRows = 128;
  SpecAttr spec = config.weight;
  int64_t groupSize =
      spec.getGroupSize() ? spec.getGroupSize() : matrix.columns;
  int64_t stride =
      matrix.groups == 1 ? std::max<int64_t>(matrix.rows / kEnoughRows, 1) : 1;
  std::vector<double> energies(scales.size());
  for (auto [energy, square, scale] :
       llvm::zip_equal(energies, channels.squares, scales))
    energy = square / double(channels.rows) / (double(scale) * scale);

  double signal = 0, error = 0, weightSquares = 0;
  for (int64_t row = 0; row < matrix.rows; row += stride) {
    double low = 0, high = 0, energy = 0;
    int64_t left = groupSize;
    auto endGroup = [&] {
      error += std::pow(NumberFormat::get(spec).getStep<double>(low, high), 2) *
               energy;
      low = high = energy = 0;
      left = groupSize;
    };
    matrix.forEachIn(row, [&](double value, int64_t, int64_t channel) {
      value *= scales[channel];
      low = std::min(low, value);
      high = std::max(high, value);
      weightSquares += value * value;
      energy += energies[channel];
      signal += value * value * energies[channel];
      if (--left == 0)
        endGroup();
    });
    endGroup();
  }
  if (config.activation)
    error +=
        predictInputNoise(channels, config.activation, scales) * weightSquares;
  // Noise that is uniform over a step has the energy step^2 / 12.
  return {signal * double(stride), error * double(stride) / 12};
}

} // namespace mlir::qgraph
