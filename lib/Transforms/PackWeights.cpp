//===- PackWeights.cpp - Rounds weights into packed matrices --------------===//

#include "Transforms/PackWeights.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Layout.h"
#include "Layers/Packed.h"
#include "mlir/IR/Threading.h"
#include "llvm/Support/xxhash.h"

namespace mlir::qgraph {

namespace {
/// A constant as a matrix, read in place.
struct MatrixView {
  Elements elements;
  std::vector<int64_t> rowOffsets, columnOffsets;

  float get(int64_t row, int64_t column) const {
    return float(elements[rowOffsets[row] + columnOffsets[column]]);
  }
};

/// The range of a group, which includes 0.
struct Range {
  float low = 0, high = 0;
};
} // namespace

static std::vector<int64_t> getOffsets(const StridedView &view,
                                       ArrayRef<int64_t> axes, int64_t first) {
  std::vector<int64_t> offsets;
  forEachOffset(pick(view.shape, axes), pick(view.strides, axes), first,
                [&](int64_t offset) { offsets.push_back(offset); });
  return offsets;
}

/// NaN if the group holds NaN or an infinity.
static Range measure(const MatrixView &matrix, int64_t row, int64_t first,
                     int64_t size) {
  Range range;
  for (int64_t column = first; column < first + size; ++column) {
    float value = matrix.get(row, column);
    if (!std::isfinite(value))
      return {NAN, NAN};
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

static float chooseScale(Range range, SpecAttr spec) {
  auto steps = static_cast<float>(spec.getMax());
  float scale = spec.getSymmetric()
                    ? std::max(-range.low, range.high) / (steps / 2)
                    : (range.high - range.low) / steps;
  return scale == 0 ? 1 : std::max(scale, kMinScale);
}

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

/// Rounds to the nearest code, then gives each group the scale that fits its
/// codes best: sum(w * d) / sum(d * d), with d = code - zero point. Fails on
/// values that no scale covers.
static std::optional<PackedMatrix> roundMatrix(const MatrixView &matrix,
                                               SpecAttr spec) {
  PackedMatrix packed;
  packed.rows = int64_t(matrix.rowOffsets.size());
  packed.columns = int64_t(matrix.columnOffsets.size());
  int bits = llvm::bit_width(uint64_t(spec.getMax()));
  int64_t step = spec.getGroupSize() ? spec.getGroupSize() : packed.columns;
  for (int64_t first = 0; first < packed.columns; first += step) {
    packed.groupBits.push_back(bits);
    packed.groupSizes.push_back(
        int32_t(std::min(step, packed.columns - first)));
  }
  auto groups = int64_t(packed.groupBits.size());
  auto forEachGroup = [&](auto visit) {
    parallelFor(spec.getContext(), 0, packed.rows, [&](size_t row) {
      for (int64_t group = 0; group < groups; ++group)
        visit(int64_t(row), group, int64_t(row) * groups + group);
    });
  };

  std::vector<float> scales(packed.rows * groups), lows(scales.size());
  forEachGroup([&](int64_t row, int64_t group, int64_t slot) {
    Range range = measure(matrix, row, group * step, packed.groupSizes[group]);
    scales[slot] = std::isnan(range.low) ? NAN : chooseScale(range, spec);
    lows[slot] = range.low;
  });
  if (!llvm::all_of(scales, isValidScale))
    return std::nullopt;
  bool isHalf = llvm::all_of(scales, fitsHalf);
  packed.scaleType = isHalf ? QRT_F16 : QRT_F32;

  int64_t rowBytes = getRowBytes(packed.groupBits, packed.groupSizes);
  packed.codes.resize(packed.rows * rowBytes);
  packed.zeroPoints.resize(spec.getSymmetric() ? 0 : scales.size());
  auto highest = static_cast<float>(spec.getMax());
  forEachGroup([&](int64_t row, int64_t group, int64_t slot) {
    float scale = isHalf ? roundToHalf(scales[slot], APFloat::rmTowardPositive)
                         : scales[slot];
    float zeroPoint = (highest + 1) / 2;
    if (!spec.getSymmetric()) {
      zeroPoint = std::min(-std::nearbyint(lows[slot] / scale), highest);
      packed.zeroPoints[slot] = uint8_t(zeroPoint);
    }
    uint8_t *codes =
        &packed.codes[row * rowBytes + group * getGroupBytes(bits, step)];
    double products = 0, squares = 0, farthest = 0;
    for (int64_t i = 0; i < packed.groupSizes[group]; ++i) {
      float value = matrix.get(row, group * step + i);
      float code = std::clamp(std::nearbyint(value * (1 / scale)) + zeroPoint,
                              0.0F, highest);
      writeCode(codes, i, bits, unsigned(code));
      double steps = code - zeroPoint;
      products += value * steps;
      squares += steps * steps;
      farthest = std::max(farthest, std::abs(steps));
    }
    // Outliers matter most, so none moves by more than a quarter of a step.
    double slack = scale / (4 * farthest);
    float best = squares == 0 ? scale
                              : float(std::clamp(products / squares,
                                                 scale - slack, scale + slack));
    scales[slot] =
        (isHalf ? fitsHalf(best) : isValidScale(best)) ? best : scale;
  });
  storeScales(scales, packed);
  return packed;
}

static std::pair<uint64_t, uint64_t> hash(const PackedMatrix &matrix) {
  auto hashAll = [](const auto &values) {
    return llvm::xxh3_128bits({reinterpret_cast<const uint8_t *>(values.data()),
                               values.size() * sizeof(values[0])});
  };
  llvm::XXH128_hash_t whole = hashAll(
      std::array{hashAll(std::array{matrix.rows, int64_t(matrix.scaleType)}),
                 hashAll(matrix.groupBits), hashAll(matrix.groupSizes),
                 hashAll(matrix.codes), hashAll(matrix.scales),
                 hashAll(matrix.zeroPoints)});
  return {whole.low64, whole.high64};
}

/// The copy shares the data of the constants.
static Value clone(OpBuilder &builder, ReconstructOp matrix) {
  IRMapping mapping;
  for (Value part : matrix->getOperands())
    builder.clone(*part.getDefiningOp(), mapping);
  return builder.clone(*matrix, mapping)->getResult(0);
}

FailureOr<Value> WeightPacker::pack(AnnotateOp op) {
  std::optional<StridedConstant> constant = readConstant(op.getInput());
  if (!constant) {
    if (succeeded(
            verifyHasValues(op->getParentOfType<ModuleOp>(), "converting")))
      emitError(op.getLoc())
          << "site '" << op.getSite()
          << "' has a spec with groups, which only a constant can have";
    return failure();
  }
  // Columns run along the other axes of static size. In a splat, so may a
  // batch.
  ArrayRef<int64_t> rowAxes = op.getAxes();
  bool isSplat = constant->variesOnlyAlong({});
  SmallVector<int64_t> stored, columnAxes;
  for (auto [axis, size] : llvm::enumerate(constant->shape)) {
    bool isRow = llvm::is_contained(rowAxes, axis);
    bool isColumn = !isRow && ShapedType::isStatic(size) &&
                    (constant->variesAlong(int64_t(axis)) ||
                     (isSplat && axis + 2 >= constant->shape.size()));
    if (isColumn)
      columnAxes.push_back(int64_t(axis));
    if (isRow || isColumn)
      stored.push_back(int64_t(axis));
  }
  if (ShapedType::isDynamicShape(pick(constant->shape, stored)))
    return emitError(op.getLoc()) << "the constant at site '" << op.getSite()
                                  << "' has no static shape";

  MatrixView matrix{constant->elements,
                    getOffsets(*constant, rowAxes, constant->offset),
                    getOffsets(*constant, columnAxes, 0)};
  std::optional<PackedMatrix> rounded =
      roundMatrix(matrix, cast<SpecAttr>(op.getSpec()));
  if (!rounded)
    return emitError(op.getLoc())
           << "the constant at site '" << op.getSite()
           << "' holds NaN, an infinity, or too wide a range";
  ReconstructOp &known = packed[hash(*rounded)];
  OpBuilder builder(op);
  Value dense =
      known ? clone(builder, known)
            : createReconstruct(builder, op.getLoc(), *rounded, op.getSite());
  known = dense.getDefiningOp<ReconstructOp>();

  Layout layout(2);
  for (auto [group, axes] :
       llvm::enumerate(std::array{rowAxes, ArrayRef<int64_t>(columnAxes)}))
    for (int64_t axis : axes)
      layout[group].push_back(llvm::find(stored, axis) - stored.begin());
  Value values =
      fromCanonical(builder, dense, layout, pick(constant->shape, stored));
  return createBroadcastLike(builder, values, stored, op.getInput());
}

} // namespace mlir::qgraph
