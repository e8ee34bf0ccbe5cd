// RUN: quant-opt %s --qlower-tune-for-cpu | FileCheck %s

#signed = #qkernel.encoding<scale = 0.5 : f32>

// Codes that pass only between two kernels become unsigned.
// CHECK: qkernel.linear "first" {{.*}} output_encoding = #qkernel.encoding<{{.*}}zero_point = 128, min = 0, max = 255>
// CHECK: qkernel.linear "second" {{.*}} {input_encoding = #qkernel.encoding<{{.*}}zero_point = 128, min = 0, max = 255>}
func.func @main(%x: tensor<1x2xi8>) -> tensor<1x2xf32> {
  %w = arith.constant dense<1> : tensor<2x2xi8>
  %s = arith.constant dense<0.5> : tensor<2xf32>
  %a = qkernel.linear "first" %x, %w scales %s {input_encoding = #signed, output_encoding = #signed}
      : (tensor<1x2xi8>, tensor<2x2xi8>, tensor<2xf32>) -> tensor<1x2xi8>
  %b = qkernel.linear "second" %a, %w scales %s {input_encoding = #signed}
      : (tensor<1x2xi8>, tensor<2x2xi8>, tensor<2xf32>) -> tensor<1x2xf32>
  return %b : tensor<1x2xf32>
}
