//===- Team.h - The threads that share a job --------------------*- C++ -*-===//
//
// They are OpenMP's, but for a forked process. There GCC's OpenMP would wait
// forever for the parent's threads, so a team starts its own.
//
// Opening a parallel region takes several times as long as handing a job to a
// thread that waits for one. So a model's run keeps one region open.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_TEAM_H
#define QRT_CPU_TEAM_H

namespace qrt::cpu {

class Team {
public:
  using Job = void (*)(void *data, int part);

  Team() = default;
  Team(const Team &) = delete;
  Team &operator=(const Team &) = delete;
  ~Team();

  /// Calls job(data, part) for each part in [0, parts), on up to `size`
  /// threads. The caller is one of them, and `size` never changes.
  void run(int size, int parts, Job job, void *data);

  /// Calls body(data) on this thread, while the others wait for its jobs.
  void keepTogether(int size, void (*body)(void *), void *data);

private:
  class Workers;

  /// OpenMP's threads, which take jobs while `isTogether`.
  Workers *regionWorkers = nullptr;
  bool isTogether = false;
  /// Counts the jobs since keepTogether last began.
  long jobs = 0;
  /// Those of a forked process.
  Workers *workers = nullptr;
  /// How many forks lay behind the process that started the workers.
  unsigned generation = 0;
};

/// What OMP_NUM_THREADS asks for, else the smaller of the affinity mask's size
/// and the control group's quota.
long chooseThreadCount();

/// The tightest CPU quota, rounded up, among the control groups that the file
/// `membership` lists and their ancestors under `mount`; INT_MAX without one.
int readCpuQuota(const char *membership, const char *mount);

} // namespace qrt::cpu

#endif // QRT_CPU_TEAM_H
