//===- Origins.cpp - The stored weights that layers came from -------------===//

#include "Export/Export.h"
#include "Formats/Checkpoints/PackedRows.h"
#include "llvm/ADT/FunctionExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace mlir::qgraph {

namespace {
/// A dense or packed weight of the checkpoint.
struct StoredMatrix {
  SmallVector<int64_t> shape;
  llvm::unique_function<llvm::Expected<std::vector<float>>(int64_t)> readRow;
};
} // namespace

/// A packed weight must have the `expected` extents, other than negative ones.
static llvm::Expected<StoredMatrix> openMatrix(Checkpoint &checkpoint,
                                               const WeightSource::Piece &piece,
                                               ArrayRef<int64_t> expected) {
  if (checkpoint.isPacked(piece.name)) {
    llvm::Expected<PackedMatrix> packed =
        checkpoint.readPacked(piece.name, expected[0], expected[1]);
    if (!packed)
      return packed.takeError();
    return StoredMatrix{{packed->rows, packed->columns},
                        [matrix = std::move(*packed)](int64_t row) {
                          return dequantizeRow(matrix, row);
                        }};
  }
  llvm::Expected<StoredArray> dense = piece.tensor->openWhole();
  if (!dense)
    return addContext(piece.tensor->describe(), dense.takeError());
  return StoredMatrix{dense->getLayout().shape,
                      [array = std::move(*dense)](int64_t row) mutable {
                        return array.readFloats(row, 1);
                      }};
}

/// The tolerance is a whole step, since scales are fitted after rounding, plus
/// the error of a model that held its weights in bf16.
static bool isRounding(float rounded, float exact, float scale) {
  return std::abs(rounded - exact) <=
         1.01F * std::abs(scale) + 0x1p-8F * std::abs(exact);
}

/// Fails unless the layer's rows are the stored ones, up to quantization.
static llvm::Error checkRounding(const Origin &origin, StoredMatrix &stored,
                                 const CheckpointTensor &tensor) {
  llvm::Expected<PackedMatrix> matrix =
      readWeightRows(*origin.layer, origin.layerBegin, origin.count);
  if (!matrix)
    return matrix.takeError();
  std::string difference;
  // Sums of exact^2, error^2, scale^2, rounded * exact and rounded^2.
  double signal = 0, noise = 0, steps = 0, products = 0, squares = 0;
  for (int64_t row = 0; row < origin.count; ++row) {
    llvm::Expected<std::vector<float>> values =
        stored.readRow(origin.storedBegin + row);
    if (!values)
      return addContext(tensor.describe(), values.takeError());
    forEachCode(
        *matrix, row,
        [&, exact = values->data()](int64_t column, int code, int zeroPoint,
                                    float scale) {
          float rounded = float(code - zeroPoint) * scale;
          signal += std::pow(exact[column], 2);
          noise += std::pow(rounded - exact[column], 2);
          steps += std::pow(scale, 2);
          products += double(rounded) * exact[column];
          squares += std::pow(rounded, 2);
          if (!isRounding(rounded, exact[column], scale) && difference.empty())
            difference = llvm::formatv(
                "element [{0}, {1}] is {2:e3} there and {3:e3} here",
                origin.storedBegin + row, column, exact[column], rounded);
        });
  }
  // Clipping and GPTQ move some weights by more than a step, but not on
  // average. And unlike a scale that was folded in, they keep the slope of a
  // least-squares fit between the two matrices near 1.
  auto isNear = [&](double energy) {
    return std::abs(products - energy) <= 0.04 * energy;
  };
  if (difference.empty() || (noise <= steps / 2 && noise <= signal / 2 &&
                             (isNear(signal) || isNear(squares))))
    return llvm::Error::success();
  return llvm::createStringError(
      "its weight is no rounding of " + tensor.describe() + ": " + difference +
      "; the source is another model, the tensor is transposed, or a scale "
      "was folded into the layer");
}

static TensorSignature getSignature(const Layer &layer, StringRef module) {
  return {(module + ".weight").str(), QRT_F32, getWeightShape(layer)};
}

StringRef dropOrdinal(StringRef name) {
  auto [module, ordinal] = name.rsplit('_');
  return llvm::all_of(ordinal, llvm::isDigit) ? module : name;
}

OriginFinder::OriginFinder(Checkpoint &checkpoint,
                           ArrayRef<const Layer *> layers)
    : checkpoint(checkpoint),
      mapper(checkpoint, llvm::map_to_vector<0>(layers, [](const Layer *layer) {
               return getSignature(*layer, layer->name);
             })) {}

llvm::Expected<std::optional<WeightSource>>
OriginFinder::findMatrix(const Layer &layer) {
  llvm::Expected<std::optional<WeightSource>> source =
      mapper.find(getSignature(layer, layer.name));
  if (!source || *source)
    return source;
  return mapper.find(getSignature(layer, dropOrdinal(layer.name)));
}

llvm::Expected<bool> OriginFinder::isStored(const Layer &layer) {
  llvm::Expected<std::optional<WeightSource>> source = findMatrix(layer);
  if (!source)
    return source.takeError();
  return source->has_value();
}

static llvm::Error makeMismatchError(const CheckpointTensor &tensor,
                                     ArrayRef<int64_t> expected,
                                     ArrayRef<int64_t> actual) {
  if (llvm::equal(llvm::reverse(expected), actual))
    return llvm::createStringError(
        tensor.describe() + " is transposed, as in a Conv1D, but "
                            "compressed-tensors holds only Linear modules");
  return addContext(tensor.describe(), makeShapeError(expected, actual));
}

/// Lays the pieces of `source` over the layer's rows, one after the other.
OriginFinder::Origins OriginFinder::compare(const Layer &layer,
                                            const WeightSource &source) {
  SmallVector<int64_t> shape = getWeightShape(layer);
  SmallVector<Origin, 1> origins;
  int64_t done = 0;
  for (const WeightSource::Piece &piece : source.pieces) {
    bool isWhole = source.pieces.size() == 1 && piece.storedRows < 0;
    SmallVector<int64_t> expected = {isWhole ? shape[0] : piece.storedRows,
                                     shape[1]};
    llvm::Expected<StoredMatrix> stored =
        openMatrix(checkpoint, piece, expected);
    if (!stored)
      return stored.takeError();
    ArrayRef<int64_t> actual = stored->shape;
    if (!matchesShape(expected, actual))
      return makeMismatchError(*piece.tensor, expected, actual);
    Origin &origin = origins.emplace_back(
        Origin{&layer, piece.name, actual[0], done, piece.begin,
               piece.count < 0 ? actual[0] : piece.count});
    if ((done += origin.count) > shape[0])
      break;
    if (hasQuantizedWeight(layer))
      if (llvm::Error error = checkRounding(origin, *stored, *piece.tensor))
        return error;
  }
  if (done != shape[0])
    return llvm::createStringError("its " + Twine(shape[0]) +
                                   " rows are not those of " +
                                   source.describe());
  return origins;
}

/// The name does not tell which projection the layer is, so the values do.
OriginFinder::Origins OriginFinder::findExperts(const Layer &layer) {
  StringRef name = dropOrdinal(layer.name);
  SmallVector<int64_t> shape = getWeightShape(layer);
  std::string reason = "the source has no tensors of the shape " +
                       formatShape({shape[0] / layer.groups, shape[1]}) +
                       " for each expert of " + quote(name);
  shape = {layer.groups, shape[0] / layer.groups, shape[1]};
  bool isSpecific = false;
  for (StringRef projection :
       {"gate_up_proj", "down_proj", "gate_proj", "up_proj"}) {
    std::optional<WeightSource> source =
        llvm::expectedToOptional(
            mapper.find({(name + "." + projection).str(), QRT_F32, shape}))
            .value_or(std::nullopt);
    if (!source || source->numExperts == 0)
      continue;
    Origins origins = compare(layer, *source);
    if (origins)
      return origins;
    // Of all failures, report that of the first projection whose shape fits.
    std::string failure = toString(origins.takeError());
    const WeightSource::Piece &first = source->pieces.front();
    SmallVector<int64_t> expected = {first.storedRows, shape[2]};
    auto stored =
        llvm::expectedToOptional(openMatrix(checkpoint, first, expected));
    if (stored && matchesShape(expected, stored->shape) &&
        !std::exchange(isSpecific, true))
      reason = std::move(failure);
  }
  return llvm::createStringError(reason);
}

OriginFinder::Origins OriginFinder::findShared(const Layer &layer,
                                               const Layer &owner) {
  llvm::Expected<std::optional<WeightSource>> source = findMatrix(owner);
  if (!source)
    return source.takeError();
  if (!*source)
    return llvm::createStringError(
        "the source has no tensor " + quote(owner.name + ".weight") +
        "; a layer must be named by the path of its module");
  return compare(layer, **source);
}

OriginFinder::Origins OriginFinder::find(const Layer &layer) {
  // In a list of experts, each is a module with layers of its own.
  return layer.groups > 1 ? findExperts(layer) : findShared(layer, layer);
}

} // namespace mlir::qgraph
