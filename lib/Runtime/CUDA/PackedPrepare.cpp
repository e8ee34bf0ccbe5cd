//===- PackedPrepare.cpp - Preparing a packed matrix ----------------------===//
//
// The host lays out the chunks, and the device moves the codes into them.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Layer.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cuda;

/// Keeps offsets in a panel and staged positions well inside 32 bits.
static constexpr int64_t kMaxExtent = 1 << 28;

/// Chunks past the last group's continue it, without columns.
static void listChunks(const PackedSource &source, int64_t count,
                       ChunkSource *chunks) {
  int64_t index = 0, stream = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group) {
    int32_t bits = source.bits(group), size = source.size(group);
    for (int32_t first = 0; first < size; first += kChunkColumns)
      chunks[index++] = {stream + streamBytes(bits, first), int32_t(group),
                         std::min(size - first, kChunkColumns), bits};
    stream += streamBytes(bits, size);
  }
  for (; index < count; ++index)
    chunks[index] = {0, chunks[index - 1].group, 0, chunks[index - 1].bits};
}

/// Fills `steps`, and the sizes in `matrix` that follow from them.
static void layOutSteps(const ChunkSource *chunks, PackedMatrix &matrix,
                        PackedStep *steps) {
  const ChunkSource *end = chunks + int64_t(matrix.stepCount) * kStepChunks;
  for (int32_t index = 0; index < matrix.stepCount; ++index) {
    PackedStep &step = steps[index];
    step = {uint32_t(matrix.panelBytes / kOffsetUnit), 0, 0, 0, 1};
    for (int place = 0; place < kStepChunks; ++place, ++chunks) {
      step.bits = std::max(step.bits, uint8_t(chunks->bits));
      step.groupEnds |= (chunks + 1 == end || chunks[1].group != chunks->group)
                        << place;
    }
    step.headers = step.groupEnds & 0b0101   ? 4
                   : step.groupEnds & 0b0010 ? 2
                                             : 1;
    int32_t rounded = roundedBytesOf(matrix, step),
            bytes = bytesOf(matrix, step);
    matrix.panelBytes += bytes;
    matrix.largestStepBytes = std::max(matrix.largestStepBytes, bytes);
    matrix.largestRoundedBytes = std::max(matrix.largestRoundedBytes, rounded);
  }
  bool isUniform = matrix.stepCount > 0;
  for (int32_t index = matrix.stepCount - 2; index >= 0; --index) {
    PackedStep &step = steps[index], &next = steps[index + 1];
    if (step.bits == next.bits && step.headers == next.headers)
      step.run = uint8_t(std::min(next.run + 1, UINT8_MAX));
    else
      isUniform = false;
  }
  if (!isUniform)
    return;
  matrix.uniformBits = steps->bits;
  matrix.uniformHeaders = steps->headers;
}

/// Whether the scales are f16 that need no channel scales.
static bool areSmallHalves(const qrt_tensor &scales) {
  constexpr uint16_t kLimit = (15 + kScaleExponent + 1) << 10;
  const auto *bits = dataOf<uint16_t>(&scales);
  return scales.dtype == QRT_F16 &&
         std::all_of(bits, bits + countElements(scales),
                     [](uint16_t half) { return (half & INT16_MAX) < kLimit; });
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
    isIdentity &= column == position || position >= layer.matrix.depth;
  }
  if (isIdentity)
    return QRT_OK;
  return layer.columns.upload(context, columns, depth * sizeof(int32_t));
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
  matrix.channelScales = layer.multipliers.data<float>();

  DeviceBuffer chunks, codes, scales, zeroPoints;
  QRT_TRY(chunks.upload(context, hostChunks,
                        sizeof(ChunkSource) * kStepChunks * matrix.stepCount));
  QRT_TRY(codes.upload(context, source.codes));
  QRT_TRY(scales.upload(context, source.scales));
  QRT_TRY(zeroPoints.upload(context, source.zeroPoints));
  qrt_status launched = repack(
      context, {matrix, chunks.data<ChunkSource>(), codes.data<uint8_t>(),
                zeroPoints.data<uint8_t>(), scales.data(),
                source.codes->shape[1], source.groupCount()});
  QRT_TRY(context.wait());
  return launched;
}

qrt_status Layer::prepare(Context &context, const PackedSource &source) {
  int64_t stagedDepth = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group)
    stagedDepth += roundUp(source.size(group), kChunkColumns);
  int64_t extent =
      std::max({stagedDepth, spec.outputChannels, source.groupCount()});
  if (extent > kMaxExtent)
    return context.refuse(QRT_UNSUPPORTED,
                          "expected at most 2^28 rows, groups and padded "
                          "columns, but got %" PRId64,
                          extent);

  matrix.channels = int32_t(spec.outputChannels);
  matrix.depth = int32_t(spec.inputChannels);
  matrix.stagedDepth = int32_t(stagedDepth);
  matrix.stepCount = int32_t(divideCeil(stagedDepth, kStepColumns));
  matrix.scaleType = source.scales->dtype;
  matrix.scaleBytes = int32_t(elementBytes(matrix.scaleType));
  matrix.hasZeroPoints = source.zeroPoints != nullptr;
  matrix.headerBytes = kHalfScalesBytes + kPanelChannels * matrix.hasZeroPoints;
  if (!areSmallHalves(*source.scales))
    matrix.givenBytes = kPanelChannels * matrix.scaleBytes;

  Buffer hostSteps, hostChunks;
  int64_t stepBytes = matrix.stepCount * sizeof(PackedStep);
  int64_t chunkCount = int64_t(matrix.stepCount) * kStepChunks;
  QRT_TRY(hostSteps.reserve(context, stepBytes));
  QRT_TRY(hostChunks.reserve(context, chunkCount * sizeof(ChunkSource)));
  auto *chunks = hostChunks.data<ChunkSource>();
  listChunks(source, chunkCount, chunks);
  layOutSteps(chunks, matrix, hostSteps.data<PackedStep>());
  QRT_TRY(steps.upload(context, hostSteps.data(), stepBytes));
  QRT_TRY(uploadColumns(context, chunks, dataOf<int32_t>(source.permutation),
                        *this));
  matrix.steps = steps.data<PackedStep>();
  matrix.columns = columns.data<int32_t>();
  QRT_TRY(fillPanels(context, source, chunks, *this));
  return uploadRecord(context);
}
