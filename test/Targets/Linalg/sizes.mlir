// A kernel that becomes linalg still refuses an input of the wrong size.
// RUN: %python -c "import numpy as np; np.save('%t.npy', np.ones((3, 2), 'i1'))"
// RUN: not quant-run %s --input=%t.npy --target=linalg 2>&1 | FileCheck %s
// RUN: not quant-run %s --input=%t.npy 2>&1 | FileCheck %s
// CHECK: must be 4

func.func @main(%x: tensor<3x?xi8>) -> tensor<3x2xi8> {
  %w = arith.constant dense<3> : tensor<2x4xi8>
  %s = arith.constant dense<0.5> : tensor<2xf32>
  %y = qkernel.linear "fc" %x, %w scales %s {
      input_encoding = #qkernel.encoding<scale = 0.5 : f32>,
      output_encoding = #qkernel.encoding<scale = 0.5 : f32, rounding = shift>}
      : (tensor<3x?xi8>, tensor<2x4xi8>, tensor<2xf32>) -> tensor<3x2xi8>
  return %y : tensor<3x2xi8>
}
