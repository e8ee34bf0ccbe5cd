// RUN: quant-opt %s -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: quant-opt %t.mlir | diff %t.mlir -
// RUN: quant-opt %s --mlir-print-op-generic | quant-opt | diff %t.mlir -
// RUN: quant-opt %s --emit-bytecode | quant-opt | diff %t.mlir -

#channel = #qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>
#affine = #qgraph.spec<storage = ui16, min = 0, max = 65535, observer = "other">
#fixed = #qgraph.fixed<storage = ui8, min = 0, max = 255, scale = 0.25 : f32, zero_point = 128>
#int8 = #qkernel.encoding<scale = 0.5 : f32>
#uint8 = #qkernel.encoding<scale = 0.5 : f32, zero_point = 200, min = 0, max = 255>

// CHECK-LABEL: func @annotations
// CHECK-NEXT: as "a"{{ ?}}(#qgraph.spec<storage = ui16, min = 0, max = 65535, observer = "other">) range [-1.500000e+00, 2.000000e+00] {layer = "fc"}
// CHECK-NEXT: symmetric = true, granularity = channel>) axes [1]
// CHECK-NEXT: #qgraph.shared<"a">
// CHECK-NEXT: #qgraph.derived<input = "a", weight = "b">
// CHECK-NEXT: scale = 2.500000e-01 : f32, zero_point = 128>
// CHECK-NEXT: #qgraph.keep_float
func.func @annotations(%x: tensor<?x4xf32>) {
  %a = qgraph.annotate %x as "a" (#affine) range [-1.5, 2.0] {layer = "fc"} : tensor<?x4xf32>
  %b = qgraph.annotate %x as "b" (#channel) axes [1] : tensor<?x4xf32>
  %c = qgraph.annotate %x as "c" (#qgraph.shared<"a">) : tensor<?x4xf32>
  %d = qgraph.annotate %x as "d" (#qgraph.derived<input = "a", weight = "b">) : tensor<?x4xf32>
  %e = qgraph.annotate %x as "e" (#fixed) : tensor<?x4xf32>
  %f = qgraph.annotate %x as "f" (#qgraph.keep_float) : tensor<?x4xf32>
  return
}

// CHECK-LABEL: func @conversions
// CHECK-NEXT: qgraph.dynamic_scale %arg0 by 1.270000e+02 axes [0]
// CHECK-NEXT: qgraph.quantize %arg0, %0, %arg1 to [0, 255] axes [0] ties away {divide}
// CHECK-NEXT: qgraph.dequantize %1, %0, %arg1 axes [0] {is_unsigned}
func.func @conversions(%x: tensor<?x4xf32>, %z: tensor<?xi32>) {
  %s = qgraph.dynamic_scale %x by 127.0 axes [0] : (tensor<?x4xf32>) -> tensor<?xf32>
  %q = qgraph.quantize %x, %s, %z to [0, 255] axes [0] ties away {divide}
      : (tensor<?x4xf32>, tensor<?xf32>, tensor<?xi32>) -> tensor<?x4xi8>
  %y = qgraph.dequantize %q, %s, %z axes [0] {is_unsigned}
      : (tensor<?x4xi8>, tensor<?xf32>, tensor<?xi32>) -> tensor<?x4xf32>
  return
}

// CHECK-LABEL: func @products
// CHECK-NEXT: qkernel.quantize_rows %arg0
// CHECK-NEXT: qkernel.linear "fc" %{{.+}}, %arg1 scales %arg2 bias %arg2 row_scales %{{.+}} residual %arg0 {clamp = array<f32: 0.000000e+00, 6.000000e+00>
// CHECK-NEXT: qkernel.matmul "mm" {{.*}}zero_point = 200, min = 0, max = 255>
func.func @products(%x: tensor<1x4x4xf32>, %w: tensor<4x4xi8>, %s: tensor<4xf32>) {
  %q, %rows = qkernel.quantize_rows %x : (tensor<1x4x4xf32>) -> (tensor<1x4x4xi8>, tensor<1x4xf32>)
  %y = qkernel.linear "fc" %q, %w scales %s bias %s row_scales %rows residual %x
      {clamp = array<f32: 0.0, 6.0>, output_encoding = #uint8}
      : (tensor<1x4x4xi8>, tensor<4x4xi8>, tensor<4xf32>, tensor<4xf32>, tensor<1x4xf32>,
         tensor<1x4x4xf32>) -> tensor<1x4x4xi8>
  %z = qkernel.matmul "mm" %y, %q {lhs_encoding = #uint8, rhs_encoding = #int8}
      : (tensor<1x4x4xi8>, tensor<1x4x4xi8>) -> tensor<1x4x4xf32>
  return
}

// CHECK-LABEL: func @windows
// CHECK-NEXT: qkernel.conv2d "conv" %arg0, %arg1 {dilations = array<i64: 1, 2>, groups = 2 : i64, padding = array<i64: 1, 2, 0, 2>, strides = array<i64: 2, 1>}
// CHECK-NEXT: qkernel.max_pool2d "max" {{.*}}kernel = array<i64: 2, 2>
// CHECK-NEXT: qkernel.avg_pool2d "mean" {{.*}}divisor = 6.400000e+01
func.func @windows(%x: tensor<?x8x8x2xf32>, %w: tensor<2x3x3x1xf32>) {
  %a = qkernel.conv2d "conv" %x, %w {groups = 2, strides = array<i64: 2, 1>,
      dilations = array<i64: 1, 2>, padding = array<i64: 1, 2, 0, 2>}
      : (tensor<?x8x8x2xf32>, tensor<2x3x3x1xf32>) -> tensor<?x4x8x2xf32>
  %b = qkernel.max_pool2d "max" %x {kernel = array<i64: 2, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>}
      : (tensor<?x8x8x2xf32>) -> tensor<?x4x4x2xf32>
  %c = qkernel.avg_pool2d "mean" %x {kernel = array<i64: 0, 0>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, divisor = 64.0 : f32}
      : (tensor<?x8x8x2xf32>) -> tensor<?x1x1x2xf32>
  return
}
