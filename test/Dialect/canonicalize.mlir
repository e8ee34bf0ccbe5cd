// RUN: quant-opt %s --canonicalize --cse -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: quant-run %t.mlir | FileCheck %s --check-prefix=VALUES

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>

// The pair still rounds ties to even and saturates.
// CHECK-LABEL: func @main
// CHECK: %[[Q:.+]] = qgraph.quantize
// CHECK: %[[Y:.+]] = qgraph.dequantize %[[Q]]
// CHECK: return %[[Y]]
// VALUES: [1, 0, 2, 2, 127, -128]
func.func @main() -> tensor<6xf32> {
  %x = arith.constant dense<[0.95, 0.5, 1.5, 2.5, 1000.0, -1000.0]> : tensor<6xf32>
  %s = arith.constant dense<1.0> : tensor<f32>
  %q = qgraph.quantize %x, %s to [-128, 127] : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  %y = qgraph.dequantize %q, %s : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// CHECK-LABEL: func @distinct_sites
// CHECK: qgraph.annotate %arg0 as "a"
// CHECK: qgraph.annotate %arg0 as "b"
func.func @distinct_sites(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = qgraph.annotate %x as "a" (#int8) : tensor<2xf32>
  %b = qgraph.annotate %x as "b" (#int8) : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
