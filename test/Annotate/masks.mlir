// A mask is never rounded, wherever its sum goes or however it is stored.
// RUN: quant-opt %s --quant-prepare --quant-annotate | FileCheck %s --implicit-check-not='"add_{{.}}.' \
// RUN:   --implicit-check-not=embedding_0.weight

!t = tensor<2x2xf32>

// CHECK-LABEL: func @returned
// CHECK: "matmul_0.input"
func.func @returned(%x: !t, %mask: !t) -> !t {
  %zeros = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%x, %x : !t, !t) outs(%zeros : !t) -> !t
  %1 = arith.addf %0, %mask : !t
  return %1 : !t
}

// CHECK-LABEL: func @before_a_sigmoid
func.func @before_a_sigmoid(%x: !t, %mask: !t) -> !t {
  %zeros = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%x, %x : !t, !t) outs(%zeros : !t) -> !t
  %1 = arith.addf %0, %mask : !t
  %2 = tosa.sigmoid %1 : (!t) -> !t
  %3 = linalg.matmul ins(%2, %x : !t, !t) outs(%zeros : !t) -> !t
  return %3 : !t
}

// CHECK-LABEL: func @gathered
// CHECK: reason = "its table holds a mask"
func.func @gathered(%rows: tensor<1x1xi32>) -> tensor<1x1x2xf32> {
  %table = arith.constant dense<[[[0.0, 0xFF800000], [0.0, 0.0]]]> : tensor<1x2x2xf32>
  %0 = tosa.gather %table, %rows : (tensor<1x2x2xf32>, tensor<1x1xi32>) -> tensor<1x1x2xf32>
  return %0 : tensor<1x1x2xf32>
}
