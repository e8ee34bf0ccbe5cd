//===- Window.h - Geometry of a sliding window ------------------*- C++ -*-===//

#ifndef QRT_COMMON_WINDOW_H
#define QRT_COMMON_WINDOW_H

#include "Common/Checker.h"

namespace qrt {

/// A window's motion along one axis of an image. The default is one pixel.
struct Axis {
  /// The distance that one window covers.
  int64_t span() const { return (kernel - 1) * dilation + 1; }

  int64_t input = 1;
  int64_t padded = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padBefore = 0;
};

/// A window over a batch of channels-last images.
struct Geometry {
  int64_t outputPixels() const { return batch * y.output * x.output; }

  int64_t batch = 0;
  Axis y;
  Axis x;
  int64_t channels = 0;
};

/// `minKernel` is 0 where a kernel extent of 0 covers the whole axis.
qrt_status checkWindow(const Checker &check, const qrt_window &window,
                       int minKernel);

/// Slides a checked `window` over `input`, which is [B, H, W, C].
qrt_status placeWindow(const Checker &check, const qrt_window &window,
                       const qrt_tensor &input, Geometry &geometry);

} // namespace qrt

#endif // QRT_COMMON_WINDOW_H
