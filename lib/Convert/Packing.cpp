//===- Packing.cpp - Grids and codes of a packed matrix -------------------===//

#include "Convert/Packing.h"
#include "Annotate/Sites.h"
#include "Runtime/Common/Floats.h"
#include "mlir/IR/Threading.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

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
      return emitSiteError(op)
             << "has " << countGroups()
             << " group(s), but its group-bits lists " << bits.size();
    packed.groupBits = bits.asArrayRef().vec();
  }
  offsets = {0};
  for (auto [bits, size] :
       llvm::zip_equal(packed.groupBits, packed.groupSizes)) {
    offsets.push_back(offsets.back() + getGroupBytes(bits, size));
    formats.emplace_back(NumberFormat::get(spec)).max = (1 << bits) - 1;
  }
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
  packing.symmetric = spec.getSymmetric();
  int64_t groups = packing.countGroups();
  std::vector<float> &scales = packing.scales;
  scales.resize(packed.rows * groups);
  std::vector<float> lows(scales.size());
  parallelFor(spec.getContext(), 0, packed.rows, [&](size_t row) {
    std::vector<float> all = packing.readRow(weight, int64_t(row));
    for (int64_t group = 0; group < groups; ++group) {
      auto slice = [&](ArrayRef<float> whole) {
        return whole.empty() ? whole
                             : whole.slice(group * packing.groupSize,
                                           packed.groupSizes[group]);
      };
      const NumberFormat &format = packing.formats[group];
      Range range = {0, 0};
      bool isFinite = true;
      for (float value : slice(all)) {
        range.include(value);
        isFinite &= std::isfinite(value);
      }
      if (isFinite && clipsWeights(spec))
        range = clipRange(slice(all), slice(importance), range, format);
      scales[row * groups + group] =
          isFinite ? format.chooseScale(range.low, range.high) : NAN;
      lows[row * groups + group] = range.low;
    }
  });
  AnnotateOp op = weight.op;
  if (!llvm::all_of(scales, isValidScale))
    return emitSiteError(op, "the constant at ")
           << "holds NaN, an infinity, or too wide a range";

  // The scales are f16 if all of them fit. The zero points follow the scales as
  // they are stored.
  NumberFormat half;
  half.scaleType = ScaleType::F16;
  if (llvm::all_of(scales, [&](float x) { return half.holdsScale(x); })) {
    packed.scaleType = QRT_F16;
    for (NumberFormat &format : packing.formats)
      format.scaleType = ScaleType::F16;
  }
  LDBG("quant-convert") << "site '" << op.getSite() << "': " << groups
                        << " group(s) a row, "
                        << (packed.scaleType == QRT_F16 ? "f16" : "f32")
                        << " scales";
  packing.zeroPoints.resize(scales.size());
  parallelFor(spec.getContext(), 0, packed.rows, [&](size_t row) {
    for (auto [group, format] : llvm::enumerate(packing.formats)) {
      size_t slot = row * groups + group;
      scales[slot] = float(format.roundScaleUp(scales[slot]));
      packing.zeroPoints[slot] =
          format.chooseZeroPoint(scales[slot], lows[slot]);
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

/// By least squares, the scale that fits a group's codes best is sum(w * d) /
/// sum(d * d), with d = code - zero point.
void Packing::roundRowToNearest(const GroupedWeight &weight, int64_t row) {
  std::vector<float> values = readRow(weight, row);
  for (int64_t group = 0; group < countGroups(); ++group) {
    Grid grid = getGrid(row, group * groupSize);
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
    if (grid.format.holdsScale(best))
      scales[row * countGroups() + group] = best;
  }
}

template <typename T>
static std::vector<char> copyBytes(const std::vector<T> &values) {
  const auto *first = reinterpret_cast<const char *>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

PackedMatrix Packing::finish() && {
  if (!symmetric)
    packed.zeroPoints.assign(zeroPoints.begin(), zeroPoints.end());
  std::vector<uint16_t> halves;
  if (packed.scaleType == QRT_F16)
    llvm::transform(scales, std::back_inserter(halves), qrt::halfOfDouble);
  packed.scales = halves.empty() ? copyBytes(scales) : copyBytes(halves);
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
