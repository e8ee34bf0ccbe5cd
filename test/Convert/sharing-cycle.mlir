// RUN: quant-opt %s --quant-convert | FileCheck %s

// Sites may refer to each other in a circle, or to themselves. If one member of
// the group has a spec, all get one scale, here for [-1, 126.5].
// CHECK-DAG: %[[S:.+]] = arith.constant dense<5.000000e-01> : tensor<f32>
// CHECK-DAG: %[[Z:.+]] = arith.constant dense<-126> : tensor<i32>
// CHECK-COUNT-3: qgraph.quantize %arg{{.}}, %[[S]], %[[Z]]
!t = tensor<2xf32>
func.func @main(%x: !t, %y: !t, %z: !t) -> (!t, !t, !t) {
  %a = qgraph.annotate %x as "a" (#qgraph.shared<"a", "b">) range [-1.0, 1.0] : !t
  %b = qgraph.annotate %y as "b" (#qgraph.shared<"a", "c">) range [0.0, 126.5] : !t
  %c = qgraph.annotate %z as "c" (#qgraph.spec<storage = i8, min = -128, max = 127>)
      range [0.0, 2.0] : !t
  return %a, %b, %c : !t, !t, !t
}
