//===- EntryPoints.cpp - The calls that CUDA shares with others -----------===//

#include "CUDA/Kernels/Convert.h"
#include "CUDA/Kernels/Windows.h"
#include "CUDA/Layer.h"
#include "CUDA/Product.h"

#include <cmath>

using namespace qrt;
using namespace qrt::cuda;

static qrt_status runPooling(Context &context, const Pooling &pooling) {
  const auto &[isAverage, input, output, desc, geometry] = pooling;
  qrt_epilogue epilogue = {{}, -INFINITY, INFINITY, desc.output};
  Results results = {makeEpilogue(epilogue, desc.rounding), nullptr,
                     dataOf(output)};
  WindowJob job = {geometry, input->data, input->dtype, makeDecoder(desc.input),
                   results};
  return isAverage ? averagePool(context, job, desc.divisor)
                   : maxPool(context, job);
}

#define QRT_CALL(name) qrt_cuda_##name
#include "Device/EntryPoints.inc"
// These use the names that the first file declares.
#include "Common/OperatorEntryPoints.inc"
#include "Common/ProgramEntryPoints.inc"
