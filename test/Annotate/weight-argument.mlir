// RUN: quant-opt %s --quant-annotate --verify-diagnostics | FileCheck %s --implicit-check-not=qgraph.annotate

// CHECK: linalg.conv_2d_nhwc_hwcf
// expected-warning @+1 {{applies to no layer}}
module {
func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<1x1x2x3xf32>) -> tensor<1x4x4x3xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x4x4x3xf32>
  // expected-warning @+1 {{layer 'conv2d_0' stays float, since its weight is not a constant}}
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x4x4x2xf32>, tensor<1x1x2x3xf32>)
      outs(%zero : tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  return %y : tensor<1x4x4x3xf32>
}
}
