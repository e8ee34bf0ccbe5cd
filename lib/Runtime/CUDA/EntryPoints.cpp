//===- EntryPoints.cpp - The calls that CUDA shares with others -----------===//

#include "CUDA/Layer.h"

using namespace qrt;
using namespace qrt::cuda;

using LinearLayer = Layer;
using ConvLayer = Layer;
using PackedLayer = Layer;

#define QRT_CALL(name) qrt_cuda_##name
#include "Common/ProgramEntryPoints.inc"
#include "Device/EntryPoints.inc"
