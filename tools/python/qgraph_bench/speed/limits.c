// usage: limits isa
//        limits peak THREADS
//        limits read THREADS BYTES STREAMS
//
// `isa` prints the runtime's instruction set, and the multiply-adds that each
// thread does in a run of `peak`. The others are engines of timing.py. A run of
// `read` loads BYTES once, with each thread at STREAMS places at a time.

#define _DEFAULT_SOURCE

#include "../deployment/blocks.h"
#include "qrt/cpu.h"

#include <omp.h>
#include <sys/mman.h>

enum {
  STEPS = 200000,
  SUMS = 12,
  LINE = 64,
  AHEAD = 1024,
  HUGE_PAGE = 1 << 21
};

typedef struct {
  const char *isa;
  int multiply_adds_per_instruction;
  void (*loop)(void);
} Peak;

#ifdef __x86_64__
// SUMS independent sums hide the instructions' latency.
#define PEAK_LOOP(name, instructions)                                          \
  static void name(void) {                                                     \
    int steps = STEPS;                                                         \
    __asm__ volatile("vzeroall\n1:\n"                                          \
                     ".irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" instructions       \
                     "\n.endr\ndec %0\njnz 1b\nvzeroupper"                     \
                     : "+r"(steps)                                             \
                     :                                                         \
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",   \
                       "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",       \
                       "xmm12", "xmm13", "xmm14", "xmm15");                    \
  }
PEAK_LOOP(loop_avx512vnni, "vpdpbusd %%zmm14, %%zmm15, %%zmm\\sum")
PEAK_LOOP(loop_avxvnni, "%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\sum")
// The fastest that AVX2 has. The runtime uses it where it cannot saturate.
PEAK_LOOP(loop_avx2, "vpmaddubsw %%ymm14, %%ymm15, %%ymm13\n"
                     "vpmaddwd %%ymm12, %%ymm13, %%ymm13\n"
                     "vpaddd %%ymm13, %%ymm\\sum, %%ymm\\sum")
#endif

static const Peak PEAKS[] = {
#ifdef __x86_64__
    {"avx512vnni", 64, loop_avx512vnni},
    {"avxvnni", 32, loop_avxvnni},
    {"avx2", 32, loop_avx2},
#endif
    {NULL, 0, NULL}};

/// Has no loop if the runtime's instruction set is not among PEAKS.
static Peak find_peak(void) {
  qrt_context *context;
  if (qrt_cpu_context_create(NULL, &context))
    fail(qrt_cpu_context_error(context));
  const char *isa = qrt_cpu_context_isa(context);
  for (const Peak *peak = PEAKS; peak->isa; ++peak)
    if (strcmp(peak->isa, isa) == 0)
      return *peak;
  return (Peak){isa, 0, NULL};
}

static void run_peak(void *state) {
#pragma omp parallel
  ((Peak *)state)->loop();
}

typedef struct {
  uint64_t words[LINE / sizeof(uint64_t)];
} Line;

typedef struct {
  const Line *lines;
  size_t count, streams;
} Memory;

/// One word brings its whole line, on any instruction set.
static void read_streams(const Line *lines, size_t streams, size_t length) {
  uint64_t sum = 0;
  for (size_t index = 0; index < length; ++index) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const Line *line = lines + stream * length + index;
      __builtin_prefetch(line + AHEAD / LINE);
      sum ^= line->words[0];
    }
  }
  volatile uint64_t kept = sum;
  (void)kept;
}

static void run_read(void *state) {
  const Memory *memory = state;
#pragma omp parallel
  {
    size_t own = memory->count / omp_get_num_threads();
    // An odd length puts the streams into different cache sets.
    size_t length = (own / memory->streams - 1) | 1;
    read_streams(memory->lines + own * omp_get_thread_num(), memory->streams,
                 length);
  }
}

static Memory fill_memory(size_t bytes, size_t streams) {
  size_t padded = (bytes / HUGE_PAGE + 2) * HUGE_PAGE;
  void *lines = aligned_alloc(HUGE_PAGE, padded);
  if (!lines)
    fail("out of memory");
  madvise(lines, padded, MADV_HUGEPAGE);
  return (Memory){memset(lines, 1, padded), bytes / LINE, streams};
}

int main(int argc, char **argv) {
  Peak peak = find_peak();
  if (argc == 2) {
    printf("%s %d\n", peak.isa,
           STEPS * SUMS * peak.multiply_adds_per_instruction);
    return 0;
  }
  if (argc != 5 && (argc != 3 || !peak.loop))
    return 1;
  omp_set_num_threads(atoi(argv[2]));
  if (argc == 3) {
    serve_blocks(run_peak, &peak);
    return 0;
  }
  Memory memory = fill_memory(atol(argv[3]), atoi(argv[4]));
  serve_blocks(run_read, &memory);
  return 0;
}
