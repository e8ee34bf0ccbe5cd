// A location without a line is reported with the model's file.
// RUN: not quant-opt %s --quantize 2>&1 | FileCheck %s
// CHECK: named-location.mlir: error: loc("head"): site 'head.input' is static

func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = arith.constant dense<1.0> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<1x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zero : tensor<1x2xf32>) -> tensor<1x2xf32> loc("head")
  return %y : tensor<1x2xf32>
}
