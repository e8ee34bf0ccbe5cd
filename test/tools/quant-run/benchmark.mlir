// RUN: quant-run %s | FileCheck %s --check-prefix=PRINT
// PRINT:      output0: tensor<2xf32>
// PRINT-NEXT: [1.5, -2]

// RUN: quant-run %s --benchmark --threads=1 --compare=%s | FileCheck %s
// CHECK:      instruction set {{.+}}, 1 thread
// CHECK:      reference {{[0-9.]+}} ms, speed-up {{[0-9.]+}}x
// CHECK-NEXT: {{^median [0-9]+\.[0-9][0-9][0-9] ms$}}
// CHECK-NOT:  {{.}}

// RUN: printf '3\n1\n' | quant-run %s --benchmark-blocks | FileCheck %s --check-prefix=BLOCKS --match-full-lines
// BLOCKS:      ready
// BLOCKS-NEXT: {{[0-9.]+ [0-9.]+ [0-9.]+}}
// BLOCKS-NEXT: {{[0-9.]+}}

// RUN: echo many | not quant-run %s --benchmark-blocks 2>&1 | FileCheck %s --check-prefix=WORD
// WORD: expected a number of runs up to 10000000, but got 'many'

// RUN: not quant-run %s --threads=-1 2>&1 | FileCheck %s --check-prefix=THREADS
// THREADS: expected --threads in [0, 1024], but got -1

func.func @main() -> tensor<2xf32> {
  %values = arith.constant dense<[1.5, -2.0]> : tensor<2xf32>
  return %values : tensor<2xf32>
}
