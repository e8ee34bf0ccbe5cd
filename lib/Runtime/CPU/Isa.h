//===- Isa.h - Choice of the instruction set --------------------*- C++ -*-===//

#ifndef QRT_CPU_ISA_H
#define QRT_CPU_ISA_H

#include "CPU/Kernels/Kernels.h"
#include "Common/Context.h"
#include "Common/CpuFeatures.h"

namespace qrt::cpu {

struct Isa {
  const char *name;
  CpuFeatureSet needs;
  const Kernels *kernels;
};

const Isa &portableIsa();

/// The instruction set that QRT_ISA names, else the best that the CPU has.
qrt_status selectIsa(qrt_context &context, const Isa *&selected);

} // namespace qrt::cpu

#endif // QRT_CPU_ISA_H
