//===- CpuCount.h - The CPUs that this process may use ----------*- C++ -*-===//

#ifndef QRT_CPU_CPUCOUNT_H
#define QRT_CPU_CPUCOUNT_H

namespace qrt::cpu {

/// What OMP_NUM_THREADS asks for, else the smaller of the affinity mask's size
/// and the control group's quota.
long chooseThreadCount();

/// The tightest CPU quota, rounded up, among the control groups that the file
/// `membership` lists and their ancestors under `mount`; INT_MAX without one.
int readCpuQuota(const char *membership, const char *mount);

} // namespace qrt::cpu

#endif // QRT_CPU_CPUCOUNT_H
