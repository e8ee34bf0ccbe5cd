// RUN: quant-opt %s --qlower-invoke | quant-opt | FileCheck %s

#unsigned = #qkernel.encoding<scale = 0.5 : f32, zero_point = 128, min = 0, max = 255>

// CHECK-LABEL: func @pool
// CHECK: %[[OUT:.*]] = memref.alloc(%{{.*}}) : memref<?x2x2x3xi8>
// CHECK: qcall.invoke "max_pool2d"(%{{.*}}, %[[OUT]]) [#qcall.struct<{size = 92 : i32,
// CHECK-SAME: input = #qcall.struct<{dtype = 6 : i32, scale = 5.000000e-01 : f32, zero_point = 128 : i32,
// CHECK-SAME: window = #qcall.struct<{kernel = array<i32: 2, 2>,
// CHECK-SAME: #qcall.buffer<read, ui8>, #qcall.buffer<write, ui8>] {independent_axes = 1 : i64}
func.func @pool(%x: tensor<?x4x4x3xi8>) -> tensor<?x2x2x3xi8> {
  %y = qkernel.max_pool2d "pool" %x {input_encoding = #unsigned, kernel = array<i64: 2, 2>,
      strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>}
      : (tensor<?x4x4x3xi8>) -> tensor<?x2x2x3xi8>
  return %y : tensor<?x2x2x3xi8>
}

// Each expert is a layer on its own rows of the weight.
// CHECK-LABEL: func @experts
// CHECK: qcall.invoke "moe"
// CHECK-SAME: #qcall.layer<"linear", {{.*}} #qcall.rows<0, 2 of dense<1.000000e+00> : tensor<4x3xf32>>, unit, unit]>,
// CHECK-SAME: #qcall.layer<"linear", {{.*}} #qcall.rows<2, 2 of dense<1.000000e+00> : tensor<4x3xf32>>, unit, unit]>], 2,
func.func @experts(%x: tensor<5x3xf32>, %choices: tensor<5xi64>) -> tensor<5x2xf32> {
  %w = arith.constant dense<1.0> : tensor<4x3xf32>
  %y = qkernel.moe "moe" %x, %choices experts [%w] : (tensor<5x3xf32>, tensor<5xi64>, tensor<4x3xf32>) -> tensor<5x2xf32>
  return %y : tensor<5x2xf32>
}
