//===- xdnn_plugin.h - A double of XFT's kernels ----------------*- C++ -*-===//

#ifndef QRT_DOUBLE_XFT_XDNN_PLUGIN_H
#define QRT_DOUBLE_XFT_XDNN_PLUGIN_H

#include <xpu/xdnn.h>

namespace baidu::xpu::xftkernel {

template <typename TX, typename TSCALE>
int xft_quant2d_per_channel(api::Context *context, const TX *x,
                            const TSCALE *scale_in, int8_t *y,
                            TSCALE *scale_out, int64_t rows, int64_t columns);

} // namespace baidu::xpu::xftkernel

#endif // QRT_DOUBLE_XFT_XDNN_PLUGIN_H
