//===- Prepare.cpp - From the portable layout to panels -------------------===//

#include "CPU/Packed/PackedLayer.h"

using namespace qrt;
using namespace qrt::cpu;

/// The words that `count` codes of one channel take.
static int64_t countSteps(int64_t bits, int64_t count) {
  return streamBytes(bits, divideCeil(count, kQuadCodes));
}

static void countRepeats(PackedSegment *segments, int64_t count) {
  PackedSegment next = {};
  for (int64_t index = count - 1; index >= 0; next = segments[index--]) {
    PackedSegment &own = segments[index];
    if (own.startsGroup && own.endsGroup && own.bits == kUsualBits &&
        own.size % kBlockCodes == 0)
      own.repeats = 1 + (own.size == next.size ? next.repeats : 0);
  }
}

static qrt_status planSegments(Context &context, const PackedSource &source,
                               PackedLayer &layer) {
  for (int64_t group = 0; group < source.groupCount(); ++group)
    layer.segmentCount += divideCeil(source.size(group), kMaxSegmentCodes);
  QRT_TRY(layer.segments.reserve(context,
                                 layer.segmentCount * sizeof(PackedSegment)));
  int64_t headerBytes = layer.layout.panelWidth() *
                        (elementBytes(layer.scaleType) + layer.hasZeroPoints);
  auto *next = layer.segments.data<PackedSegment>();
  PackedSegment segment = {};
  for (int64_t group = 0; group < source.groupCount(); ++group)
    for (int32_t left = source.size(group); left > 0; left -= segment.size) {
      segment.bits = uint8_t(source.bits(group));
      segment.size = int16_t(std::min(left, kMaxSegmentCodes));
      segment.startsGroup = left == source.size(group);
      segment.endsGroup = left == segment.size;
      if (segment.startsGroup) {
        segment.scales = layer.panelBytes;
        layer.panelBytes += headerBytes;
      }
      segment.codes = layer.panelBytes;
      segment.staged = layer.stagedLength;
      *next++ = segment;
      segment.position += segment.size;
      layer.stagedLength += roundUp(segment.size, kQuadCodes);
      layer.panelBytes +=
          countSteps(segment.bits, segment.size) * layer.stepBytes();
    }
  countRepeats(layer.segments.data<PackedSegment>(), layer.segmentCount);
  return QRT_OK;
}

/// Moves code j of each of the eight quads in `stream` to byte j of `words`.
template <int Bits>
static inline void transposeBlock(const uint8_t *stream,
                                  uint32_t (&words)[Bits]) {
  constexpr uint32_t kMask = (1u << Bits) - 1;
  std::fill_n(words, Bits, 0);
#pragma GCC unroll 8
  for (int quad = 0; quad < kBlockQuads; ++quad) {
    int source = quad * kQuadCodes * Bits, target = quad * Bits;
    uint32_t bits = 0, codes = 0;
    for (int byte = 0; byte < (Bits + 1) / 2; ++byte)
      bits |= uint32_t(stream[source / 8 + byte]) << 8 * byte;
    for (int index = 0; index < kQuadCodes; ++index)
      codes |= (bits >> (source % 8 + index * Bits) & kMask) << 8 * index;
    int shift = target % 8;
    uint32_t low = (0xffu >> shift) * 0x01010101u;
    words[target / 8] |= (codes & low) << shift;
    if (shift + Bits > 8)
      words[target / 8 + 1] |= (codes & ~low) >> (8 - shift);
  }
}

/// Writes the words of `count` codes of one channel, `stride` bytes apart.
template <int Bits = kMaxCodeBits>
static void interleaveCodes(int bits, const uint8_t *stream, int64_t count,
                            char *target, int64_t stride) {
  if constexpr (Bits > 1)
    if (bits < Bits)
      return interleaveCodes<Bits - 1>(bits, stream, count, target, stride);
  uint8_t last[kBlockCodes * Bits / 8] = {};
  for (; count > 0; count -= kBlockCodes, stream += sizeof(last)) {
    int64_t steps = Bits;
    const uint8_t *block = stream;
    if (count < kBlockCodes) {
      std::memcpy(last, stream, streamBytes(Bits, count));
      block = last;
      steps = countSteps(Bits, count);
    }
    uint32_t words[Bits];
    transposeBlock<Bits>(block, words);
    for (int64_t step = 0; step < steps; ++step, target += stride)
      std::memcpy(target, &words[step], kWordBytes);
  }
}

static void fillPanel(const PackedSource &source, const PackedLayer &layer,
                      int64_t index) {
  Panel panel = layer.layout.panel(index);
  int64_t width = layer.layout.panelWidth();
  int64_t scaleBytes = elementBytes(layer.scaleType);
  char *data = layer.panels.data() + index * layer.panelBytes;
  if (panel.columns < width)
    std::memset(data, 0, layer.panelBytes);

  const PackedSegment *segment = layer.segments.data<PackedSegment>();
  const auto *stream = static_cast<const uint8_t *>(source.codes->data);
  for (int64_t group = 0; group < source.groupCount(); ++group) {
    int32_t bits = source.bits(group), size = source.size(group);
    if (size == 0)
      continue;
    char *scales = data + segment->scales;
    for (int64_t lane = 0; lane < panel.columns; ++lane) {
      int64_t row = panel.column + lane;
      int64_t entry = row * source.groupCount() + group;
      std::memcpy(scales + lane * scaleBytes,
                  dataOf(source.scales) + entry * scaleBytes, scaleBytes);
      if (source.zeroPoints)
        scales[width * scaleBytes + lane] = dataOf(source.zeroPoints)[entry];
      // The codes of a group's segments are contiguous.
      interleaveCodes(bits, stream + row * source.codes->shape[1], size,
                      data + segment->codes + lane * kWordBytes,
                      layer.stepBytes());
    }
    stream += streamBytes(bits, size);
    segment += divideCeil(size, kMaxSegmentCodes);
  }
}

static qrt_status copyPermutation(Context &context, const PackedSource &source,
                                  PackedLayer &layer) {
  const auto *columns = dataOf<int32_t>(source.permutation);
  int64_t depth = layer.spec.inputChannels;
  if (!columns || std::is_sorted(columns, columns + depth))
    return QRT_OK;
  QRT_TRY(layer.permutation.reserve(context, depth * sizeof(int32_t)));
  std::copy_n(columns, depth, layer.permutation.data<int32_t>());
  return QRT_OK;
}

static bool canUnpackToBytes(const PackedSource &source,
                             const PackedLayer &layer) {
  const auto *segments = layer.segments.data<PackedSegment>();
  const auto *zeroPoints = dataOf<uint8_t>(source.zeroPoints);
  return layer.layout.kernels->unpackBytes &&
         std::all_of(
             segments, segments + layer.segmentCount,
             [](const PackedSegment &each) { return each.repeats != 0; }) &&
         (!zeroPoints ||
          std::all_of(zeroPoints,
                      zeroPoints + countElements(*source.zeroPoints),
                      [](uint8_t each) { return each < 1 << kUsualBits; }));
}

qrt_status PackedLayer::prepare(Context &context, const PackedSource &source) {
  layout = PanelLayout(context.kernels(), QRT_F32, QRT_F32);
  layout.groupColumns = spec.outputChannels;
  layout.runLength = spec.inputChannels;
  scaleType = source.scales->dtype;
  hasZeroPoints = source.zeroPoints != nullptr;
  QRT_TRY(copyPermutation(context, source, *this));
  if (countElements(*source.codes) == 0)
    return QRT_OK;
  QRT_TRY(planSegments(context, source, *this));
  unpacksToBytes = canUnpackToBytes(source, *this);
  QRT_TRY(panels.reserve(context,
                         saturatingProduct({layout.panels(), panelBytes})));
  context.runRanges(
      layout.panels(), double(spec.inputChannels) * layout.panelWidth(),
      [&](Range range) {
        for (int64_t index = range.begin; index < range.end; ++index)
          fillPanel(source, *this, index);
      });
  return QRT_OK;
}
