// RUN: quant-opt %s --quant-convert | FileCheck %s

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>

// The group's range is [-1, 126.5], whatever the order and direction of its
// references: scale = 127.5 / 255, and zero point = -128 + 1 / 0.5.
// CHECK-LABEL: func @group_covers_every_member
// CHECK-DAG: %[[S:.+]] = arith.constant dense<5.000000e-01> : tensor<f32>
// CHECK-DAG: %[[Z:.+]] = arith.constant dense<-126> : tensor<i32>
// CHECK-COUNT-3: qgraph.quantize %arg{{.}}, %[[S]], %[[Z]]
func.func @group_covers_every_member(%x: tensor<2xf32>, %y: tensor<2xf32>, %z: tensor<2xf32>)
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %a = qgraph.annotate %x as "a" (#qgraph.shared<"b">) range [-1.0, 1.0] : tensor<2xf32>
  %b = qgraph.annotate %y as "b" (#qgraph.shared<"c">) range [0.0, 126.5] : tensor<2xf32>
  %c = qgraph.annotate %z as "c" (#int8) range [0.0, 2.0] : tensor<2xf32>
  return %a, %b, %c : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func @fixed_needs_no_range
// CHECK-DAG: %[[S:.+]] = arith.constant dense<2.500000e-01> : tensor<f32>
// CHECK-DAG: %[[Z:.+]] = arith.constant dense<200> : tensor<i32>
// CHECK: qgraph.quantize %arg1, %[[S]], %[[Z]] to [0, 255]
// CHECK: qgraph.dequantize {{.*}}is_unsigned
func.func @fixed_needs_no_range(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %a = qgraph.annotate %x as "a" (#qgraph.fixed<storage = ui8, min = 0, max = 255,
      scale = 0.25 : f32, zero_point = 200>) : tensor<2xf32>
  %b = qgraph.annotate %y as "b" (#qgraph.shared<"a">) : tensor<2xf32>
  return %b : tensor<2xf32>
}
