// RUN: quant-opt %s --quantize=scheme=W8A8_DYNAMIC 2>&1 | FileCheck %s --implicit-check-not=qgraph.quantize

// CHECK: warning: scheme 'W8A8_DYNAMIC' applies to no layer, so nothing changes
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.exp ins(%x : tensor<4xf32>)
      outs(%y_init : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
