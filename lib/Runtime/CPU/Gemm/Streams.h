//===- Streams.h - Products of one or two rows ------------------*- C++ -*-===//
//
// So few rows wait for memory, which serves several long streams faster than
// one. Each stream therefore runs through its own part of the panels.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_GEMM_STREAMS_H
#define QRT_CPU_GEMM_STREAMS_H

#include "CPU/Gemm/Gemm.h"

namespace qrt::cpu {

/// Computes as many of the share's panels as streams suit, perhaps none, and
/// returns the first of the rest. `rows` and `offsets` are those of a Tile, and
/// `sums` is scratch memory.
int64_t computeStreamed(const Gemm &gemm, Share share, const char *const *rows,
                        const int64_t *offsets, char *sums);

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_STREAMS_H
