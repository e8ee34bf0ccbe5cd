//===- Window.cpp - Geometry of a sliding window --------------------------===//

#include "Common/Window.h"
#include "Common/Sizes.h"

using namespace qrt;

static qrt_status checkAtLeast(const Checker &check, const char *name,
                               const int32_t (&pair)[2], int least) {
  if (pair[0] >= least && pair[1] >= least)
    return QRT_OK;
  return check.reject("expected a window %s of at least %d, but got [%d, %d]",
                      name, least, pair[0], pair[1]);
}

qrt_status qrt::checkWindow(const Checker &check, const qrt_window &window,
                            int minKernel) {
  QRT_TRY(checkAtLeast(check, "kernel", window.kernel, minKernel));
  QRT_TRY(checkAtLeast(check, "stride", window.stride, 1));
  QRT_TRY(checkAtLeast(check, "dilation", window.dilation, 1));
  QRT_TRY(checkAtLeast(check, "padding", window.pad_before, 0));
  return checkAtLeast(check, "padding", window.pad_after, 0);
}

static Axis placeAxis(const qrt_window &window, int index, int64_t input) {
  Axis axis;
  axis.input = axis.padded = axis.kernel = input;
  if (window.kernel[index] == 0)
    return axis;
  axis.kernel = window.kernel[index];
  axis.stride = window.stride[index];
  axis.dilation = window.dilation[index];
  axis.padBefore = window.pad_before[index];
  axis.padded = axis.padBefore + input + window.pad_after[index];
  int64_t travel = axis.padded - axis.span();
  axis.output = travel < 0 ? 0 : travel / axis.stride + 1;
  return axis;
}

qrt_status qrt::placeWindow(const Checker &check, const qrt_window &window,
                            const qrt_tensor &input, Geometry &geometry) {
  geometry = {input.shape[0], placeAxis(window, 0, input.shape[1]),
              placeAxis(window, 1, input.shape[2]), input.shape[3]};
  if (saturatingProduct({geometry.batch, geometry.y.padded, geometry.x.padded,
                         std::max<int64_t>(geometry.channels, 1)}) == kTooLarge)
    return check.reject("input is too large once padded: %s",
                        TypeText(input).text);
  return QRT_OK;
}
