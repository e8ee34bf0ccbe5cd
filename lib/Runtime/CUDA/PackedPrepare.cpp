//===- PackedPrepare.cpp - Preparing a packed matrix ----------------------===//
//
// The host lays out the chunks, and the device moves the codes into them.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Layer.h"
#include "Common/PackedChecks.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cuda;

/// Keeps offsets in a panel and staged positions well inside 32 bits.
static constexpr int64_t kMaxExtent = 1 << 28;

/// Fills `steps` and `chunks`, and the sizes in `matrix` that follow from them.
static void layOutChunks(const PackedSource &source, PackedMatrix &matrix,
                         PackedStep *steps, ChunkSource *chunks) {
  int64_t index = 0, stream = 0;
  bool isUniform = matrix.stagedDepth % kStepColumns == 0;
  int32_t firstBits = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group) {
    int32_t bits = source.bits(group), size = source.size(group);
    for (int32_t first = 0; first < size; first += kChunkColumns, ++index) {
      int place = index % kStepChunks;
      PackedStep &step = steps[index / kStepChunks];
      if (place == 0)
        step = {uint32_t(matrix.panelBytes / kOffsetUnit), 0};
      bool hasHeader = place == 0 || first == 0;
      uint32_t format = bits | (hasHeader ? kHasHeader : 0) |
                        (size - first <= kChunkColumns ? kEndsGroup : 0);
      step.formats |= format << 8 * place;
      chunks[index] = {stream + streamBytes(bits, first), int32_t(group),
                       std::min(size - first, kChunkColumns)};
      matrix.panelBytes +=
          (hasHeader ? matrix.headerBytes : 0) + bits * kBytesPerBit;
      matrix.largestStepBytes = std::max(
          matrix.largestStepBytes,
          int32_t(matrix.panelBytes - int64_t(step.offset) * kOffsetUnit));
      firstBits = index == 0 ? bits : firstBits;
      isUniform &= bits == firstBits && hasHeader == (place == 0);
    }
    stream += streamBytes(bits, size);
  }
  steps[matrix.stepCount] = {uint32_t(matrix.panelBytes / kOffsetUnit), 0};
  matrix.uniformBits = isUniform ? firstBits : 0;
}

/// Uploads the input column of each staged position, unless they are the same.
static qrt_status uploadColumns(Context &context, const ChunkSource *chunks,
                                const int32_t *permutation, Layer &layer) {
  int32_t depth = layer.matrix.stagedDepth, next = 0;
  Buffer host;
  QRT_TRY(host.reserve(context, depth * sizeof(int32_t)));
  auto *columns = host.data<int32_t>();
  bool isIdentity = true;
  for (int32_t position = 0; position < depth; ++position) {
    int32_t column = -1;
    if (position % kChunkColumns < chunks[position / kChunkColumns].size) {
      column = permutation ? permutation[next] : next;
      ++next;
    }
    columns[position] = column;
    isIdentity &= column == position;
  }
  if (isIdentity)
    return QRT_OK;
  return layer.columns.upload(context, columns, depth * sizeof(int32_t));
}

static qrt_status uploadTensor(Context &context, const qrt_tensor *tensor,
                               DeviceBuffer &buffer) {
  if (!tensor)
    return QRT_OK;
  return buffer.upload(context, tensor->data,
                       countElements(*tensor) * elementBytes(tensor->dtype));
}

static qrt_status fillPanels(Context &context, const PackedSource &source,
                             const ChunkSource *hostChunks, Layer &layer) {
  PackedMatrix &matrix = layer.matrix;
  int64_t panels = divideCeil(matrix.channels, kPanelChannels);
  QRT_TRY(layer.weights.allocate(
      context, saturatingProduct({panels, matrix.panelBytes})));
  QRT_TRY(layer.multipliers.allocate(context,
                                     panels * kPanelChannels * sizeof(float)));
  matrix.panels = layer.weights.data();

  DeviceBuffer chunks, codes, scales, zeroPoints;
  QRT_TRY(
      chunks.upload(context, hostChunks,
                    matrix.stagedDepth / kChunkColumns * sizeof(ChunkSource)));
  QRT_TRY(uploadTensor(context, source.codes, codes));
  QRT_TRY(uploadTensor(context, source.scales, scales));
  QRT_TRY(uploadTensor(context, source.zeroPoints, zeroPoints));
  qrt_status launched =
      repack(context,
             {matrix, chunks.data<ChunkSource>(), codes.data<uint8_t>(),
              zeroPoints.data<uint8_t>(), scales.data(), source.codes->shape[1],
              source.groupCount(), layer.multipliers.data<float>()});
  QRT_TRY(context.wait());
  return launched;
}

static qrt_status uploadPacked(Context &context, const PackedSource &source,
                               const int32_t *permutation, Layer &layer) {
  int64_t stagedDepth = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group)
    stagedDepth += roundUp(source.size(group), kChunkColumns);
  int64_t extent =
      std::max({stagedDepth, layer.spec.outputChannels, source.groupCount()});
  if (extent > kMaxExtent)
    return context.refuse(QRT_UNSUPPORTED,
                          "expected at most 2^28 rows, groups and padded "
                          "columns, but got %" PRId64,
                          extent);

  PackedMatrix &matrix = layer.matrix;
  matrix.channels = int32_t(layer.spec.outputChannels);
  matrix.depth = int32_t(layer.spec.inputChannels);
  matrix.stagedDepth = int32_t(stagedDepth);
  matrix.stepCount = int32_t(divideCeil(stagedDepth, kStepColumns));
  matrix.scaleType = source.scales->dtype;
  matrix.scaleBytes = int32_t(elementBytes(matrix.scaleType));
  matrix.hasZeroPoints = source.zeroPoints != nullptr;
  matrix.headerBytes =
      kPanelChannels * (matrix.scaleBytes + matrix.hasZeroPoints);

  Buffer steps, chunks;
  int64_t stepBytes = (matrix.stepCount + 1) * sizeof(PackedStep);
  QRT_TRY(steps.reserve(context, stepBytes));
  QRT_TRY(chunks.reserve(context,
                         stagedDepth / kChunkColumns * sizeof(ChunkSource)));
  layOutChunks(source, matrix, steps.data<PackedStep>(),
               chunks.data<ChunkSource>());
  QRT_TRY(layer.steps.upload(context, steps.data(), stepBytes));
  QRT_TRY(
      uploadColumns(context, chunks.data<ChunkSource>(), permutation, layer));
  matrix.steps = layer.steps.data<PackedStep>();
  matrix.columns = layer.columns.data<int32_t>();
  return fillPanels(context, source, chunks.data<ChunkSource>(), layer);
}

qrt_status
qrt_cuda_packed_prepare(qrt_context *handle, const qrt_packed_desc *desc,
                        const qrt_tensor *codes, const qrt_tensor *groups,
                        const qrt_tensor *scales, const qrt_tensor *zeroPoints,
                        const qrt_tensor *permutation, qrt_layer **result) {
  return prepareLayer(
      handle, "packed_prepare", result,
      [&](Context &context, const Checker &check, Layer &layer) {
        PackedSource source = {codes, groups, scales, zeroPoints};
        QRT_TRY(checkPackedPrepare(check, desc, source, layer.spec));
        Buffer scratch;
        if (permutation)
          QRT_TRY(checkPermutation(context, check, permutation,
                                   layer.spec.inputChannels, scratch));
        return uploadPacked(context, source, dataOf<int32_t>(permutation),
                            layer);
      });
}
