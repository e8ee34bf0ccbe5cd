//===- WeightSource.cpp - A weight made of rows of stored ones ------------===//

#include "Formats/Checkpoints/WeightSource.h"

#include "Formats/Checkpoints/PackedRows.h"
#include "Formats/Checkpoints/Repacking.h"

namespace mlir::qgraph {

using Piece = WeightSource::Piece;

std::string WeightSource::getKey() const {
  std::string key = std::to_string(isPacked) + " " + std::to_string(numExperts);
  for (const Piece &piece : pieces)
    key += formatShape({piece.begin, piece.count, int64_t(piece.name.size())}) +
           piece.name;
  return key;
}

std::string WeightSource::describe() const {
  std::string text = pieces.front().tensor->describe();
  if (pieces.size() > 1)
    text += " and " + std::to_string(pieces.size() - 1) + " more";
  return text;
}

/// Names the piece, unless `describe` does.
static llvm::Error blame(const WeightSource &source, const Piece &piece,
                         llvm::Error error) {
  if (source.pieces.size() == 1)
    return error;
  return addContext(piece.tensor->describe(), std::move(error));
}

llvm::Expected<SmallVector<int64_t>> WeightSource::getDenseShape() const {
  SmallVector<int64_t> whole;
  for (const Piece &piece : pieces) {
    llvm::Expected<StoredArray> array = piece.tensor->openWhole();
    if (!array)
      return blame(*this, piece, array.takeError());
    const SmallVector<int64_t> &shape = array->getLayout().shape;
    if (pieces.size() == 1 && piece.storedRows < 0 && numExperts == 0)
      return shape;
    if (whole.empty()) {
      whole = shape;
      whole.resize(std::max<size_t>(shape.size(), 1));
      whole[0] = 0;
    }
    SmallVector<int64_t> expected = whole;
    expected[0] = piece.storedRows;
    if (!matchesShape(expected, shape))
      return blame(*this, piece, makeShapeError(expected, shape));
    whole[0] += piece.count < 0 ? shape[0] : piece.count;
  }
  if (numExperts > 0) {
    whole[0] /= numExperts;
    whole.insert(whole.begin(), numExperts);
  }
  return whole;
}

static llvm::Expected<HostTensor> readPiece(const Piece &piece,
                                            qrt_dtype dtype) {
  llvm::Expected<StoredArray> array = piece.tensor->openWhole();
  if (!array)
    return array.takeError();
  piece.tensor->isUsed = true;
  return array->readRows(
      piece.begin, piece.count < 0 ? array->getNumRows() : piece.count, dtype);
}

llvm::Expected<HostTensor> WeightSource::readDense(qrt_dtype dtype) const {
  HostTensor whole{dtype, {}, nullptr, nullptr};
  if (llvm::Error error = getDenseShape().moveInto(whole.shape))
    return error;
  if (pieces.size() == 1 && numExperts == 0)
    return readPiece(pieces.front(), dtype);
  auto bytes = std::make_shared<std::vector<char>>();
  bytes->reserve(getNumElements(whole.shape) * getElementSize(dtype));
  for (const Piece &piece : pieces) {
    llvm::Expected<HostTensor> rows = readPiece(piece, dtype);
    if (!rows)
      return blame(*this, piece, rows.takeError());
    llvm::append_range(*bytes, getBytes(*rows));
  }
  whole.data = bytes->data();
  whole.owner = std::move(bytes);
  return whole;
}

llvm::Expected<std::vector<PackedMatrix>>
WeightSource::readPacked(Checkpoint &checkpoint,
                         MutableArrayRef<int64_t> shape) const {
  if (shape.size() != (numExperts > 0 ? 3 : 2))
    return llvm::createStringError(
        "a packed weight is a matrix, but the argument has shape " +
        formatShape(shape));
  std::vector<PackedMatrix> parts;
  SmallVector<int64_t> actual = {0, 0};
  for (const Piece &piece : pieces) {
    // Only the argument tells how much of an EXL2 matrix is padding.
    int64_t rows = pieces.size() == 1 && piece.storedRows < 0
                       ? shape[shape.size() - 2]
                       : piece.storedRows;
    llvm::Expected<PackedMatrix> matrix =
        checkpoint.readPacked(piece.name, rows, shape.back());
    if (!matrix)
      return matrix.takeError();
    if (piece.count >= 0)
      keepRows(*matrix, piece.begin, piece.count);
    if (!parts.empty() && matrix->columns != actual[1])
      return blame(
          *this, piece,
          makeShapeError({-1, actual[1]}, {matrix->rows, matrix->columns}));
    actual = {actual[0] + matrix->rows, matrix->columns};
    parts.push_back(std::move(*matrix));
  }
  if (llvm::all_of(parts, [&](const PackedMatrix &part) {
        return canJoin(parts.front(), part);
      })) {
    for (PackedMatrix &part : llvm::drop_begin(parts))
      appendRows(parts.front(), std::move(part));
    parts.resize(1);
  }
  llvm::for_each(parts, dropDefaults);
  if (numExperts > 0)
    actual = {numExperts, actual[0] / numExperts, actual[1]};

  if (!matchesShape(shape, actual))
    return makeShapeError(shape, actual);
  llvm::copy(actual, shape.begin());
  return parts;
}

} // namespace mlir::qgraph
