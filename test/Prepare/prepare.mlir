// RUN: quant-opt %s --quant-prepare -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=tosa. --implicit-check-not=call < %t.mlir
// RUN: quant-opt %t.mlir --quant-fuse | FileCheck %s --check-prefix=FUSED
// RUN: quant-opt %s --quant-list-layers -o /dev/null > %t.before
// RUN: quant-opt %t.mlir --quant-list-layers -o /dev/null | diff %t.before -

// CHECK-LABEL: func @tosa_conv
// CHECK: linalg.conv_2d_nhwc_fhwc
// FUSED-LABEL: func @tosa_conv
// FUSED: %[[Y:.+]] = qkernel.conv2d {{.*}} bias {{.*}}clamp = array<f32: 0.000000e+00, 6.000000e+00>{{.*}}padding = array<i64: 1, 0, 1, 2>
// FUSED-NEXT: return %[[Y]]
func.func @tosa_conv(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x3xf32> {
  %w = "tosa.const"() {values = dense<0.5> : tensor<3x3x3x2xf32>} : () -> tensor<3x3x3x2xf32>
  %bias = "tosa.const"() {values = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %conv = tosa.conv2d %x, %w, %bias, %zp, %zp {acc_type = f32, pad = array<i64: 1, 1, 0, 2>,
      stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x4x4x2xf32>, tensor<3x3x3x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<1x4x4x3xf32>
  %y = tosa.clamp %conv {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  return %y : tensor<1x4x4x3xf32>
}

// FUSED-LABEL: func @tosa_linear
// FUSED: qkernel.linear
func.func @tosa_linear(%x: tensor<1x2x4xf32>) -> tensor<1x2x3xf32> {
  %w = "tosa.const"() {values = dense<0.5> : tensor<1x4x3xf32>} : () -> tensor<1x4x3xf32>
  %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %y = tosa.matmul %x, %w, %zp, %zp : (tensor<1x2x4xf32>, tensor<1x4x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x3xf32>
  return %y : tensor<1x2x3xf32>
}

// FUSED-LABEL: func @tosa_max_pool
// FUSED: qkernel.max_pool2d {{.*}}padding = array<i64: 1, 1, 1, 1>
func.func @tosa_max_pool(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %y = tosa.max_pool2d %x {kernel = array<i64: 3, 3>, stride = array<i64: 1, 1>,
      pad = array<i64: 1, 1, 1, 1>} : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

// The weight is a constant only once the callee is inlined.
// CHECK-LABEL: func @inlines
// CHECK-COUNT-2: linalg.matmul {qgraph.layer = "linear_{{[0-9]}}"}
func.func @inlines(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %a = func.call @dense(%x, %w) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = func.call @dense(%a, %w) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

func.func private @dense(%x: tensor<2x2xf32>, %w: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x2xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
