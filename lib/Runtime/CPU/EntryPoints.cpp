//===- EntryPoints.cpp - The calls that the CPU shares with others --------===//

#include "CPU/Conv/ConvLayer.h"
#include "CPU/Operators.h"
#include "CPU/Packed/PackedLayer.h"

using namespace qrt;
using namespace qrt::cpu;

using LinearLayer = DenseLayer;

#define QRT_CALL(name) qrt_cpu_##name
#include "Common/EntryPoints.inc"
#include "Common/OperatorEntryPoints.inc"
#include "Common/ProgramEntryPoints.inc"
