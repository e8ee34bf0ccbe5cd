// Two elided weights of one type stay two layers.
// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s
// CHECK: linear_0
// CHECK: linear_1

!x = tensor<2x8xf32>
func.func @main(%x: !x) -> (!x, !x) {
  %zeros = arith.constant dense<0.0> : !x
  %query = arith.constant dense_resource<__elided__> : tensor<8x8xf32>
  %key = arith.constant dense_resource<__elided__> : tensor<8x8xf32>
  %0 = linalg.matmul ins(%x, %query : !x, tensor<8x8xf32>) outs(%zeros : !x) -> !x
  %1 = linalg.matmul ins(%x, %key : !x, tensor<8x8xf32>) outs(%zeros : !x) -> !x
  return %0, %1 : !x, !x
}
