//===- Planner.h - Predicting the losses of a mix ---------------*- C++ -*-===//
//
// A mix gives each layer a level of precision, and a promotion raises one
// layer. The planner has probed each level of each layer alone, and takes the
// loss of a mix to be the sum of those. It runs no mix itself.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_PLANNER_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_PLANNER_H

#include "Quantize/Search/Candidates.h"
#include "Quantize/Search/Promotions.h"
#include "Quantize/Search/Trials.h"

namespace mlir::qgraph {

/// A mix: the level of each tunable layer.
using Levels = std::vector<int32_t>;

class Planner {
public:
  /// Probes the layers of `trials`. `base` is the evaluation on level 0, and
  /// `allowed` the loss to reach.
  static FailureOr<Planner> create(Trials &trials, const Evaluation &base,
                                   double allowed);

  /// Learns from a mix whose `evaluation` is far worse than predicted. False if
  /// it is not; else the promotions have a new order.
  bool learnFrom(const Levels &levels, const Evaluation &evaluation);

  /// The mix that the user asked for.
  Levels getBase() const { return Levels(tunables.size()); }
  /// Only the product with the least loss stays quantized.
  Levels getWidest() const;
  size_t countPromotions() const { return promotions.size(); }
  /// Raises `steps` to the fewest promotions that keep to `budgets`, and takes
  /// back those that a later one has made needless.
  Levels propose(const Losses &budgets, size_t &steps) const;
  /// The few layers that cause most of the loss, if there are such.
  SmallVector<size_t> findOutliers() const;
  /// Raises each free one until it is no worse than the others.
  Levels widenOutliers(ArrayRef<size_t> outliers) const;

  /// The loss of each output.
  Losses predict(const Levels &levels) const;
  /// The part of the layers that the user has chosen.
  Losses predictRuled() const;
  /// Those layers, the worst first, as far as they matter.
  SmallVector<size_t> findRuledCauses() const;
  double getCost(const Levels &levels) const;
  const TunableLayer &getTunableLayer(size_t index) const {
    return tunables[index];
  }
  /// The layers that are above level 0.
  std::vector<WidenedLayer> describe(const Levels &levels) const;

private:
  void joinTiedLayers();
  void chooseKeptProduct();
  void orderPromotions();
  Levels promote(size_t steps) const;
  void add(Losses &losses, size_t index, int32_t level, double sign = 1) const;
  double getLoss(size_t index, int32_t level, size_t output) const;
  double getWeightedLoss(size_t index, int32_t level = 0) const;
  SmallVector<size_t> sortByLoss() const;

  std::vector<TunableLayer> tunables;
  std::vector<Candidates> candidates;
  std::vector<Sensitivity> sensitivities;
  std::vector<double> weightCounts;
  /// How much each output counts in a layer's weighted loss.
  Losses importance;
  /// For each output, the share of a peak that it loses on samples which were
  /// not probed.
  Losses risks;
  /// The product that never becomes float, unless one cannot anyway.
  std::optional<Promotion> keptQuantized;
  /// In the order of the loss that each removes for its cost.
  std::vector<Promotion> promotions;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_PLANNER_H
