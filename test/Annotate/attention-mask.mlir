// RUN: quant-opt %s --quant-annotate | FileCheck %s --implicit-check-not=' as "'

// A mask holds the lowest float, which would ruin any range, so it is added in
// float. The right side of a product of activations is symmetric.
// CHECK-DAG: qgraph.annotate %arg0 as {{.*}}min = -128, max = 127>
// CHECK-DAG: qgraph.annotate %arg1 as {{.*}}symmetric = true>
// CHECK: %[[SCORES:.+]] = linalg.matmul
// CHECK: linalg.add {{.*}}ins(%[[SCORES]], %arg2 :
func.func @main(%x: tensor<2x4xf32>, %k: tensor<4x2xf32>, %mask: tensor<2x2xf32>)
    -> tensor<2x2xf32> {
  %zero = arith.constant 0.0 : f32
  %scores_empty = tensor.empty() : tensor<2x2xf32>
  %scores_init = linalg.fill ins(%zero : f32) outs(%scores_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %scores = linalg.matmul ins(%x, %k : tensor<2x4xf32>, tensor<4x2xf32>)
      outs(%scores_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %masked_init = tensor.empty() : tensor<2x2xf32>
  %masked = linalg.add ins(%scores, %mask : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%masked_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.exp ins(%masked : tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
