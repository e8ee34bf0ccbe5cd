//===- Fiber.cpp - A stack that takes turns with the host's ---------------===//

#include "Fiber.h"
#include "Machine.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

using namespace qrt::emulator;

static constexpr size_t kStackBytes = 128 << 10, kGuardBytes = 64 << 10;

static Fiber *running;
static const void *hostStack;
static size_t hostStackBytes;

/// Finding uses after return would map a second stack for each fiber.
extern "C" const char *__asan_default_options() {
  return "detect_stack_use_after_return=0";
}

#ifdef QRT_X86_FIBERS
/// Pushes the six callee-saved registers, swaps stacks and pops the other's.
extern "C" void qrtSwitchStacks(void **from, void **to);
asm(R"(
  .pushsection .text
qrtSwitchStacks:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  ret
  .popsection
)");
#else
static void qrtSwitchStacks(ucontext_t *from, ucontext_t *to) {
  swapcontext(from, to);
}
#endif

Fiber::Fiber(void (*entry)()) : entry(entry) {
  void *mapping = mmap(nullptr, kGuardBytes + kStackBytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  stack = static_cast<char *>(mapping) + kGuardBytes;
  if (mapping == MAP_FAILED ||
      mprotect(stack, kStackBytes, PROT_READ | PROT_WRITE) != 0)
    die("cannot map a thread's stack");
#ifdef QRT_X86_FIBERS
  // Six registers, the address of `start`, and its null return address.
  auto **frame = reinterpret_cast<void **>(stack + kStackBytes) - 8;
  frame[6] = reinterpret_cast<void *>(start);
  own = frame;
#else
  getcontext(&own);
  own.uc_stack.ss_sp = stack;
  own.uc_stack.ss_size = kStackBytes;
  own.uc_link = nullptr;
  makecontext(&own, start, 0);
  // Otherwise ASan would clear the stack's red zones at each switch.
  own.uc_stack = {};
  host = {};
#endif
}

Fiber::~Fiber() {
  __asan_unpoison_memory_region(stack, kStackBytes);
  munmap(stack - kGuardBytes, kGuardBytes + kStackBytes);
}

void Fiber::start() {
  __sanitizer_finish_switch_fiber(nullptr, &hostStack, &hostStackBytes);
  running->entry();
}

void Fiber::resume() {
  void *fakeStack = nullptr;
  running = this;
  __sanitizer_start_switch_fiber(&fakeStack, stack, kStackBytes);
  qrtSwitchStacks(&host, &own);
  __sanitizer_finish_switch_fiber(fakeStack, nullptr, nullptr);
}

void Fiber::suspend() {
  void *fakeStack = nullptr;
  __sanitizer_start_switch_fiber(&fakeStack, hostStack, hostStackBytes);
  qrtSwitchStacks(&running->own, &running->host);
  __sanitizer_finish_switch_fiber(fakeStack, &hostStack, &hostStackBytes);
}
