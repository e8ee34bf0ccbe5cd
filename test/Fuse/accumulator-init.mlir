// RUN: quant-opt %s --quant-prepare --quant-fuse | FileCheck %s

// A product that accumulates into an activation takes it as its residual.
// CHECK: %[[Y:.+]] = qkernel.linear {{.*}} residual %arg1
// CHECK-NEXT: return %[[Y]]
func.func @main(%x: tensor<2x2xf32>, %r: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%r : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
