//===- EntryPoints.cpp - The calls that XPU shares with others ------------===//

#include "XPU/Layer.h"

using namespace qrt;
using namespace qrt::xpu;

#define QRT_CALL(name) qrt_xpu_##name
#include "Device/OffloadEntryPoints.inc"
