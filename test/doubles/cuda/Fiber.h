//===- Fiber.h - A stack that takes turns with the host's -------*- C++ -*-===//

#ifndef QRT_DOUBLES_FIBER_H
#define QRT_DOUBLES_FIBER_H

// swapcontext makes a system call, and each mma takes 64 switches.
#if defined(__x86_64__) && !defined(QRT_PORTABLE_FIBERS)
#define QRT_X86_FIBERS
#else
#include <ucontext.h>
#endif

namespace qrt::emulator {

class Fiber {
public:
  /// The first `resume` calls `entry`, which must not return.
  explicit Fiber(void (*entry)());
  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;
  ~Fiber();

  /// Runs the fiber until it suspends. Only the host's stack calls this.
  void resume();
  static void suspend();

private:
  static void start();

  void (*entry)();
  char *stack;
#ifdef QRT_X86_FIBERS
  void *own, *host;
#else
  ucontext_t own, host;
#endif
};

} // namespace qrt::emulator

#endif // QRT_DOUBLES_FIBER_H
