//===- Windows.cu - Pooling and depthwise convolution ---------------------===//
//
// A thread computes four channels of one output pixel.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Kernels/Strips.h"
#include "CUDA/Kernels/Windows.h"

#include <type_traits>

using namespace qrt;
using namespace qrt::cuda;

namespace {
struct Average {
  WindowJob job;
  float divisor;
};

struct Depthwise {
  WindowJob job;
  const void *weights;
  ColumnTerms terms;
};

/// The taps of a window that are not padding, along one axis.
struct Taps {
  QRT_DEVICE Taps(const Axis &axis, int64_t position)
      : origin(position * axis.stride - axis.padBefore) {
    auto countBelow = [&](int64_t limit) {
      return (greater<int64_t>(limit - origin, 0) + axis.dilation - 1) /
             axis.dilation;
    };
    begin = countBelow(0);
    end = lesser(axis.kernel, countBelow(axis.input));
  }
  int64_t origin, begin, end;
};

/// The thread's share of a job.
struct Site {
  QRT_DEVICE explicit Site(const WindowJob &job) : job(job) {
    int64_t channels = job.geometry.channels;
    int64_t quads = (channels + kQuad - 1) / kQuad;
    pixel = itemIndex() / quads;
    channel = (itemIndex() - pixel * quads) * kQuad;
    count = quadSize(channel, channels);
    output = pixel * channels + channel;
  }

  QRT_DEVICE bool exists() const {
    return pixel <
           job.geometry.batch * job.geometry.y.output * job.geometry.x.output;
  }

  /// Calls visit(tap, input bits) in row-major order.
  template <typename Visit>
  QRT_DEVICE void forEachTap(Visit visit) const {
    const Axis &y = job.geometry.y, &x = job.geometry.x;
    int64_t line = pixel / x.output, image = line / y.output;
    Taps rows(y, line - image * y.output), columns(x, pixel - line * x.output);
    QRT_ROLLED
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      int64_t start =
          (image * y.input + rows.origin + i * y.dilation) * x.input +
          columns.origin;
      QRT_ROLLED
      for (int64_t j = columns.begin; j < columns.end; ++j)
        visit(
            i * x.kernel + j,
            loadBits(job.input, bytesOf(job.inputType),
                     (start + j * x.dilation) * job.geometry.channels + channel,
                     count));
    }
  }

  QRT_DEVICE void store(Floats quad) const {
    Floats reals[1] = {quad};
    Strip strip = {output, 0, 1, count};
    Words residual[1];
    loadResidual(job.results, strip, residual);
    storeResults(job.results, reals, residual, strip);
  }

  const WindowJob &job;
  int64_t pixel, channel, output;
  int count;
};
} // namespace

QRT_ITEM_KERNEL maxPoolKernel(QRT_PARAMETER WindowJob job) {
  beginKernel();
  Site site(job);
  if (!site.exists())
    return;
  // Integers are compared as the u8 or i16 that the decoder maps them onto.
  bool isReal = job.inputType == QRT_F32;
  int32_t flip = job.decoder.flip;
  uint32_t lowest =
      isReal ? 0xff800000 : (job.decoder.bytes == 1 ? 0 : INT16_MIN) ^ flip;
  Words best = {{lowest, lowest, lowest, lowest}};
  site.forEachTap([&](int64_t, Words bits) {
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i) {
      float real = floatOf(bits[i]);
      bool wins = isReal
                      ? real > floatOf(best[i]) || real != real
                      : (int16_t(bits[i]) ^ flip) > (int16_t(best[i]) ^ flip);
      best[i] = wins ? bits[i] : best[i];
    }
  });
  storeBits(job.results.output, bytesOf(job.inputType), site.output, site.count,
            best);
}

QRT_ITEM_KERNEL averagePoolKernel(QRT_PARAMETER Average p) {
  beginKernel();
  Site site(p.job);
  if (!site.exists())
    return;
  bool isReal = p.job.inputType == QRT_F32;
  Floats reals = {};
  int64_t sums[kQuad] = {};
  site.forEachTap([&](int64_t, Words bits) {
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i) {
      reals[i] += floatOf(bits[i]);
      sums[i] += center(bits[i], p.job.decoder);
    }
  });
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    reals[i] = isReal ? reals[i] / p.divisor
                      : float(sums[i]) * (p.job.decoder.scale / p.divisor);
  site.store(reals);
}

template <typename Sum>
QRT_ITEM_KERNEL depthwiseKernel(QRT_PARAMETER Depthwise p) {
  constexpr bool kIsReal = std::is_same_v<Sum, float>;
  beginKernel();
  Site site(p.job);
  if (!site.exists())
    return;
  Sum sums[kQuad] = {};
  site.forEachTap([&](int64_t tap, Words bits) {
    Words weights =
        loadBits(p.weights, kIsReal ? 4 : 2,
                 tap * p.job.geometry.channels + site.channel, site.count);
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i) {
      if constexpr (kIsReal)
        sums[i] =
            fusedMultiplyAdd(floatOf(bits[i]), floatOf(weights[i]), sums[i]);
      else
        sums[i] += center(bits[i], p.job.decoder) * int16_t(weights[i]);
    }
  });
  Floats multipliers = loadOr(p.terms.multipliers, site.channel, site.count, 1);
  Floats reals = loadOr(p.terms.bias, site.channel, site.count, -0.0f);
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i) {
    if (!kIsReal && i < site.count)
      sums[i] += Sum(p.terms.corrections[site.channel + i]);
    reals[i] += float(sums[i]) * multipliers[i];
  }
  site.store(reals);
}

static LaunchShape shapeOf(const WindowJob &job) {
  return itemShape(job.geometry.outputPixels() *
                   divideCeil(job.geometry.channels, kQuad));
}

qrt_status qrt::cuda::maxPool(Context &context, const WindowJob &job) {
  return launch(context, maxPoolKernel, shapeOf(job), job);
}

qrt_status qrt::cuda::averagePool(Context &context, const WindowJob &job,
                                  float divisor) {
  return launch(context, averagePoolKernel, shapeOf(job), {job, divisor});
}

qrt_status qrt::cuda::convolveDepthwise(Context &context, const WindowJob &job,
                                        const void *weights,
                                        const ColumnTerms &terms,
                                        bool fitsInt32) {
  void (*kernel)(Depthwise) = depthwiseKernel<float>;
  if (job.inputType != QRT_F32)
    kernel = fitsInt32 ? depthwiseKernel<int32_t> : depthwiseKernel<int64_t>;
  return launch(context, kernel, shapeOf(job), {job, weights, terms});
}
