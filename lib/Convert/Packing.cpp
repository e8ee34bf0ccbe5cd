//===- Packing.cpp - Grids and codes of a packed matrix -------------------===//

#include "Convert/Packing.h"
#include "Dialect/Common.h"
#include "mlir/IR/Threading.h"

namespace mlir::qgraph {

static float roundToHalf(float value, llvm::RoundingMode mode) {
  APFloat half(value);
  bool losesInfo = false;
  half.convert(APFloat::IEEEhalf(), mode, &losesInfo);
  return half.convertToFloat();
}

/// Whether f16 keeps a few bits of it.
static bool fitsHalf(float scale) {
  return scale >= 0x1p-20F && scale <= 65504;
}

static void storeScales(ArrayRef<float> scales, PackedMatrix &packed) {
  size_t bytes = packed.scaleType == QRT_F16 ? 2 : 4;
  packed.scales.resize(scales.size() * bytes);
  for (auto [index, scale] : llvm::enumerate(scales)) {
    APFloat stored(scale);
    bool losesInfo = false;
    if (packed.scaleType == QRT_F16)
      stored.convert(APFloat::IEEEhalf(), APFloat::rmNearestTiesToEven,
                     &losesInfo);
    APInt bits = stored.bitcastToAPInt();
    std::memcpy(&packed.scales[index * bytes], bits.getRawData(), bytes);
  }
}

static float chooseScale(Span span, bool symmetric, float highest) {
  float scale = symmetric ? std::max(-span.low, span.high) / (highest / 2)
                          : (span.high - span.low) / highest;
  return scale == 0 ? 1 : std::max(scale, kMinScale);
}

static Grid placeGrid(float scale, float low, bool symmetric, float highest) {
  float zeroPoint = symmetric ? (highest + 1) / 2
                              : std::min(-std::nearbyint(low / scale), highest);
  return {scale, zeroPoint, 0, highest};
}

LogicalResult Packing::cutIntoGroups(const GroupedWeight &weight) {
  AnnotateOp op = weight.op;
  SpecAttr spec = weight.getSpec();
  groupSize = spec.getGroupSize() ? spec.getGroupSize() : packed.columns;
  for (int64_t first = 0; first < packed.columns; first += groupSize)
    packed.groupSizes.push_back(
        int32_t(std::min(groupSize, packed.columns - first)));
  packed.groupBits.assign(countGroups(),
                          llvm::bit_width(uint64_t(spec.getMax())));
  if (DenseI32ArrayAttr bits = spec.getGroupBits()) {
    if (bits.size() != countGroups())
      return emitError(op.getLoc())
             << "site '" << op.getSite() << "' has " << countGroups()
             << " group(s), but its group-bits lists " << bits.size();
    packed.groupBits = bits.asArrayRef().vec();
  }
  offsets = {0};
  for (auto [bits, size] : llvm::zip_equal(packed.groupBits, packed.groupSizes))
    offsets.push_back(offsets.back() + getGroupBytes(bits, size));
  return success();
}

std::vector<float> Packing::readRow(const GroupedWeight &weight,
                                    int64_t row) const {
  std::vector<float> values(packed.columns);
  for (auto [position, value] : llvm::enumerate(values))
    value = weight.get(row, packed.permutation.empty()
                                ? int64_t(position)
                                : packed.permutation[position]);
  return values;
}

FailureOr<Packing> Packing::plan(const GroupedWeight &weight,
                                 ArrayRef<float> importance,
                                 ArrayRef<int32_t> permutation) {
  Packing packing;
  PackedMatrix &packed = packing.packed;
  packed.rows = weight.countRows();
  packed.columns = weight.countColumns();
  packed.permutation = permutation;
  if (failed(packing.cutIntoGroups(weight)))
    return failure();
  SpecAttr spec = weight.getSpec();
  bool symmetric = packing.symmetric = spec.getSymmetric();
  int64_t groups = packing.countGroups();
  auto getHighest = [&](int64_t group) {
    return float((1 << packed.groupBits[group]) - 1);
  };

  std::vector<float> scales(packed.rows * groups), lows(scales.size());
  parallelFor(spec.getContext(), 0, packed.rows, [&](size_t row) {
    std::vector<float> all = packing.readRow(weight, int64_t(row));
    for (int64_t group = 0; group < groups; ++group) {
      auto slice = [&](ArrayRef<float> whole) {
        return whole.empty() ? whole
                             : whole.slice(group * packing.groupSize,
                                           packed.groupSizes[group]);
      };
      float highest = getHighest(group);
      Span span;
      bool isFinite = true;
      for (float value : slice(all)) {
        span.include(value);
        isFinite &= std::isfinite(value);
      }
      if (isFinite && clipsWeights(spec))
        span = clipSpan(
            slice(all), slice(importance), span, symmetric, [&](Span tried) {
              return placeGrid(chooseScale(tried, symmetric, highest),
                               tried.low, symmetric, highest);
            });
      scales[row * groups + group] =
          isFinite ? chooseScale(span, symmetric, highest) : NAN;
      lows[row * groups + group] = span.low;
    }
  });
  if (AnnotateOp op = weight.op; !llvm::all_of(scales, isValidScale))
    return emitError(op.getLoc())
           << "the constant at site '" << op.getSite()
           << "' holds NaN, an infinity, or too wide a range";
  bool isHalf = llvm::all_of(scales, fitsHalf);
  packed.scaleType = isHalf ? QRT_F16 : QRT_F32;
  packing.grids.resize(scales.size());
  parallelFor(spec.getContext(), 0, packed.rows, [&](size_t row) {
    for (int64_t group = 0; group < groups; ++group) {
      size_t slot = row * groups + group;
      float scale = isHalf
                        ? roundToHalf(scales[slot], APFloat::rmTowardPositive)
                        : scales[slot];
      packing.grids[slot] =
          placeGrid(scale, lows[slot], symmetric, getHighest(group));
    }
  });
  packed.codes.resize(packed.rows * packing.offsets.back());
  return packing;
}

void Packing::setCode(int64_t row, int64_t position, float code) {
  int64_t group = position / groupSize;
  writeCode(&packed.codes[row * offsets.back() + offsets[group]],
            position % groupSize, packed.groupBits[group], unsigned(code));
}

/// The scale that fits a group's codes best is sum(w * d) / sum(d * d), with
/// d = code - zero point.
void Packing::roundRowToNearest(const GroupedWeight &weight, int64_t row) {
  std::vector<float> values = readRow(weight, row);
  for (int64_t group = 0; group < countGroups(); ++group) {
    Grid &grid = grids[row * countGroups() + group];
    uint8_t *codes = &packed.codes[row * offsets.back() + offsets[group]];
    double products = 0, squares = 0, farthest = 0;
    for (int64_t i = 0; i < packed.groupSizes[group]; ++i) {
      float value = values[group * groupSize + i], code = grid.encode(value);
      writeCode(codes, i, packed.groupBits[group], unsigned(code));
      double steps = code - grid.zeroPoint;
      products += value * steps;
      squares += steps * steps;
      farthest = std::max(farthest, std::abs(steps));
    }
    if (squares == 0)
      continue;
    // Outliers matter most, so none moves by more than a quarter of a step.
    double slack = grid.scale / (4 * farthest);
    auto best = float(
        std::clamp(products / squares, grid.scale - slack, grid.scale + slack));
    if (packed.scaleType == QRT_F16 ? fitsHalf(best) : isValidScale(best))
      grid.scale = best;
  }
}

PackedMatrix Packing::finish() && {
  std::vector<float> scales;
  for (const Grid &grid : grids) {
    scales.push_back(grid.scale);
    if (!symmetric)
      packed.zeroPoints.push_back(uint8_t(grid.zeroPoint));
  }
  storeScales(scales, packed);
  return std::move(packed);
}

FailureOr<PackedMatrix> roundToNearest(const GroupedWeight &weight) {
  FailureOr<Packing> packing = Packing::plan(weight);
  if (failed(packing))
    return failure();
  parallelFor(weight.op->getContext(), 0, weight.countRows(), [&](size_t row) {
    packing->roundRowToNearest(weight, int64_t(row));
  });
  return std::move(*packing).finish();
}

} // namespace mlir::qgraph
