//===- CpuCount.cpp - The CPUs that this process may use ------------------===//

#include "CPU/Team.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <omp.h>

static constexpr int kMaxPath = 4096;

/// Reads up to two numbers. What is missing, or is "max", stays 0.
static void readNumbers(const char *root, const char *group, const char *name,
                        long long *first, long long *second) {
  char path[2 * kMaxPath];
  std::snprintf(path, sizeof(path), "%s%s/%s", root, group, name);
  std::FILE *file = std::fopen(path, "r");
  if (!file)
    return;
  if (std::fscanf(file, "%lld", first) == 1 && second &&
      std::fscanf(file, "%lld", second) != 1)
    *second = 0;
  std::fclose(file);
}

static int readGroupQuota(const char *root, const char *group) {
  long long quota = 0, period = 0;
  readNumbers(root, group, "cpu.max", &quota, &period);
  // Version 1 of control groups.
  readNumbers(root, group, "cpu.cfs_quota_us", &quota, nullptr);
  readNumbers(root, group, "cpu.cfs_period_us", &period, nullptr);
  if (quota <= 0 || period <= 0)
    return INT_MAX;
  return int(std::min<double>(std::ceil(double(quota) / period), INT_MAX));
}

int qrt::cpu::readCpuQuota(const char *membership, const char *mount) {
  std::FILE *file = std::fopen(membership, "r");
  if (!file)
    return INT_MAX;
  int cpus = INT_MAX;
  // Each line is "id:controllers:/group"; version 2 names no controllers.
  for (char line[kMaxPath]; std::fgets(line, sizeof(line), file);) {
    line[std::strcspn(line, "\n")] = '\0';
    char *controllers = std::strchr(line, ':');
    char *group = controllers ? std::strchr(++controllers, ':') : nullptr;
    if (!group)
      continue;
    *group++ = '\0';
    if (*controllers && !std::strstr(controllers, "cpu"))
      continue;
    char root[kMaxPath];
    std::snprintf(root, sizeof(root), "%s/%s", mount, controllers);
    for (char *end = group + std::strlen(group); end;
         end = std::strrchr(group, '/')) {
      *end = '\0';
      cpus = std::min(cpus, readGroupQuota(root, group));
    }
  }
  std::fclose(file);
  return cpus;
}

long qrt::cpu::chooseThreadCount() {
  // The first number of a list is for the outermost team.
  if (const char *setting = std::getenv("OMP_NUM_THREADS"))
    if (long count = std::strtol(setting, nullptr, 10); count > 0)
      return count;
  // OpenMP counts the affinity mask as it was before it pinned any thread.
  return std::min(omp_get_num_procs(),
                  readCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
