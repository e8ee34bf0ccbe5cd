// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor
// RUN: quant-opt %s --quant-prepare --quant-fuse | FileCheck %s --check-prefix=FUSED

// CHECK: avg_pool2d tensor<1x4x4x2xf32> -> tensor<1x2x2x2xf32>
// FUSED: %[[Y:.+]] = qkernel.avg_pool2d {{.*}}divisor = 4.000000e+00
// FUSED-NEXT: return %[[Y]]
func.func @average_pool(%x: tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32> {
  %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %y = tosa.avg_pool2d %x, %zp, %zp {acc_type = f32, kernel = array<i64: 2, 2>,
      stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>}
      : (tensor<1x4x4x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x2xf32>
  return %y : tensor<1x2x2x2xf32>
}

// CHECK: conv2d tensor<1x4x4x2xf32>, tensor<3x3x2x1xf32> -> tensor<1x2x2x2xf32>
// FUSED: %[[Y:.+]] = qkernel.conv2d {{.*}} bias {{.*}}groups = 2
// FUSED-NEXT: return %[[Y]]
func.func @depthwise(%x: tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = "tosa.const"() {values = dense<0.5> : tensor<3x3x2x1xf32>} : () -> tensor<3x3x2x1xf32>
  %bias = "tosa.const"() {values = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %y = tosa.depthwise_conv2d %x, %w, %bias, %zp, %zp {acc_type = f32, pad = array<i64: 0, 0, 0, 0>,
      stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x4x4x2xf32>, tensor<3x3x2x1xf32>, tensor<2xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<1x2x2x2xf32>
  return %y : tensor<1x2x2x2xf32>
}

// CHECK: add tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
func.func @add(%x: tensor<4xf32>, %r: tensor<4xf32>) -> tensor<4xf32> {
  %y = tosa.add %x, %r : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
