// A choice of -1 gives zeros, and one that names no expert fails the run.
// RUN: %python -c "import numpy as np; np.save('%t.good.npy', np.int64([1, -1, 0])); np.save('%t.bad.npy', np.int64([1, 2, 0]))"
// RUN: quant-run %s --input=%t.good.npy | FileCheck %s
// RUN: quant-run %s --input=%t.good.npy --target=linalg | FileCheck %s
// CHECK: [65, 87]
// CHECK-NEXT: [0, 0]
// CHECK-NEXT: [63, 129]
// RUN: not quant-run %s --input=%t.bad.npy 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: expected choices in [-1, 2), but got 2 in row 1
// RUN: not quant-run %s --input=%t.bad.npy --target=linalg

// RUN: sed '/constant/!s/3x2xf32>$/3x3xf32>/' %s | not quant-opt 2>&1 | FileCheck %s --check-prefix=ROWS
// ROWS: expected whole experts of 3 rows, but a weight has 4

func.func @main(%choices: tensor<3xi64>) -> (tensor<3x2xf32>) {
  %x = arith.constant dense<[[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]]> : tensor<3x2xf32>
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]> : tensor<4x2xf32>
  %y = qkernel.moe "experts" %x, %choices experts [%w]
      : (tensor<3x2xf32>, tensor<3xi64>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
