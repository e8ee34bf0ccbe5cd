//===- Planner.h - Predicting the losses of a mix ---------------*- C++ -*-===//
//
// The losses of the layers are taken to add up.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_PLANNER_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_PLANNER_H

#include "Quantize/Search/Ladders.h"
#include "Quantize/Search/Promotions.h"
#include "Quantize/Search/Trials.h"

namespace mlir::qgraph {

/// For each switch.
using Levels = std::vector<int32_t>;

class Planner {
public:
  /// Probes the switches of `trials`. `base` is the verdict on level 0, and
  /// `allowed` the loss to reach.
  static FailureOr<Planner> create(Trials &trials, const Verdict &base,
                                   double allowed);

  /// Learns from a mix whose `verdict` is far worse than predicted. False if it
  /// is not; else the promotions have a new order.
  bool explain(const Levels &levels, const Verdict &verdict);

  Levels getBase() const { return Levels(switches.size()); }
  /// Only the least harmful product stays quantized.
  Levels getWidest() const;
  size_t countPromotions() const { return promotions.size(); }
  /// Raises `steps` to the fewest promotions that keep to `budgets`, and takes
  /// back those that a later one has made needless.
  Levels propose(const Losses &budgets, size_t &steps) const;
  /// The few switches that cause most of the loss, if there are such.
  SmallVector<size_t> findOutliers() const;
  /// Raises each free one until it is no worse than the others.
  Levels tame(ArrayRef<size_t> outliers) const;

  Losses predict(const Levels &levels) const;
  /// The part of the layers that the user has chosen.
  Losses predictRuled() const;
  /// Those layers, the worst first, as far as they matter.
  SmallVector<size_t> findRuledCulprits() const;
  double getCost(const Levels &levels) const;
  const Switch &getSwitch(size_t index) const { return switches[index]; }
  std::vector<WidenedLayer> describe(const Levels &levels) const;

private:
  void joinTiedLayers();
  void rank();
  Levels promote(size_t steps) const;
  void add(Losses &losses, size_t index, int32_t level, double sign = 1) const;
  double getLoss(size_t index, int32_t level, size_t output) const;
  double getHarm(size_t index, int32_t level = 0) const;
  SmallVector<size_t> sortByHarm() const;

  std::vector<Switch> switches;
  std::vector<Ladder> ladders;
  std::vector<Sensitivity> sensitivities;
  std::vector<double> weightCounts;
  /// How much each output counts in a layer's harm.
  Losses importance;
  /// For each output, the share of a peak that it loses on samples which were
  /// not probed.
  Losses risks;
  /// The product that never becomes float, unless a rule keeps one quantized.
  std::optional<Promotion> keeper;
  std::vector<Promotion> promotions;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_PLANNER_H
