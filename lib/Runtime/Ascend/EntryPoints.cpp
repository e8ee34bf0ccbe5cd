//===- EntryPoints.cpp - The calls that Ascend shares with others ---------===//

#include "Ascend/Layer.h"

using namespace qrt;
using namespace qrt::ascend;

#define QRT_CALL(name) qrt_ascend_##name
#include "Device/OffloadEntryPoints.inc"
