// Widths change from group to group, and the columns are permuted.
// RUN: split-file %s %t
// RUN: %python -c "import numpy as np; np.save('%t/x.npy', np.float32([[1, 10, 100, 1000]]))"
// RUN: quant-run %t/good.mlir --input=%t/x.npy | FileCheck %s
// RUN: quant-run %t/good.mlir --input=%t/x.npy --target=linalg | FileCheck %s
// CHECK: 1.5, 6, -2, 0.5
// CHECK: 361.5

// RUN: sed 's/\[2, 0, 3, 1\]/[2, 0, 3, 3]/' %t/good.mlir | not quant-opt --quant-lower 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: {{.*}}the permutation of its packed matrix must name each column once
// RUN: sed 's/sizes \[3, 1\]/sizes [3, 2]/' %t/good.mlir | not quant-opt 2>&1 | FileCheck %s --check-prefix=SUM
// SUM: error: {{.*}}expected the groups to hold 4 columns, but they hold 5
// RUN: sed 's/bits \[3, 2\]/bits [9, 2]/' %t/good.mlir | not quant-opt 2>&1 | FileCheck %s --check-prefix=BITS
// BITS: error: {{.*}}expected groups of 1 to 8 bits

//--- good.mlir
func.func @main(%x: tensor<1x4xf32>) -> (tensor<1x4xf32>, tensor<1x1xf32>) {
  // The codes are 0, 7, 5 in three bits each, then 3.
  %codes = arith.constant dense<[[0x78, 0x01, 0x03]]> : tensor<1x3xi8>
  %scales = arith.constant dense<[[0.5, 6.0]]> : tensor<1x2xbf16>
  %order = arith.constant dense<[2, 0, 3, 1]> : tensor<4xi32>
  %w = qgraph.reconstruct %codes, %scales permutation %order bits [3, 2] sizes [3, 1]
      : (tensor<1x3xi8>, tensor<1x2xbf16>, tensor<4xi32>) -> tensor<1x4xf32>
  %columns = tosa.transpose %w {perms = array<i32: 1, 0>} : (tensor<1x4xf32>) -> tensor<4x1xf32>
  %zero = arith.constant dense<0.0> : tensor<1x1xf32>
  %y = linalg.matmul ins(%x, %columns : tensor<1x4xf32>, tensor<4x1xf32>)
      outs(%zero : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %w, %y : tensor<1x4xf32>, tensor<1x1xf32>
}
