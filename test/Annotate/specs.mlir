// RUN: quant-opt %s --quant-annotate -o %t.mlir
// RUN: FileCheck %s --check-prefix=STATIC < %t.mlir
// RUN: quant-opt %s --quant-annotate=per-channel=false | FileCheck %s --check-prefix=TENSOR --implicit-check-not=axes
// RUN: quant-opt %s --quant-annotate=scheme=W8A8_DYNAMIC | FileCheck %s --check-prefix=DYNAMIC --implicit-check-not=qgraph.annotate

// Annotating again changes nothing.
// RUN: quant-opt %t.mlir --quant-annotate | diff %t.mlir -

// Letter case is ignored, and A8W8 is an alias.
// RUN: quant-opt %s --quant-annotate=scheme=w8a8 | diff %t.mlir -
// RUN: quant-opt %s --quant-annotate=scheme=a8W8 | diff %t.mlir -

// RUN: echo old > %t.old
// RUN: not quant-opt %s --quantize=scheme=W9A9 -o %t.old 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: grep -x old %t.old
// UNKNOWN: specs.mlir:{{.*}} error: unknown scheme 'W9A9'; the known schemes are {{.*}}W8A8, W8A8_DYNAMIC

// The weight is square, so only the indexing maps tell its channel axis.
// STATIC-DAG: %[[X:.+]] = qgraph.annotate %arg0 as "fc.input"{{ ?}}(#qgraph.spec<storage = i8, min = -128, max = 127>) {layer = "fc"}
// STATIC-DAG: %[[W:.+]] = qgraph.annotate {{.*}} as "fc.weight"{{.*}}min = -127, max = 127, symmetric = true, granularity = channel>) axes [1]
// STATIC-DAG: as "fc.bias"{{ ?}}(#qgraph.derived<input = "fc.input", weight = "fc.weight">) axes [0]
// STATIC-DAG: linalg.matmul {{.*}}ins(%[[X]], %[[W]] :

// TENSOR: as "fc.weight"{{.*}}symmetric = true>)

// DYNAMIC: qgraph.annotate %arg0 as "fc.input"{{.*}}symmetric = true, granularity = token, dynamic = true>) axes [0]
// DYNAMIC: qgraph.annotate {{.*}} as "fc.weight"{{.*}}granularity = channel>) axes [1]
func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<4x4xf32>
  %bias = arith.constant dense_resource<__elided__> : tensor<4xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x4xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x4xf32>) -> tensor<2x4xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x4xf32>)
      outs(%p_init : tensor<2x4xf32>) -> tensor<2x4xf32> loc("fc")
  %y_init = tensor.empty() : tensor<2x4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%p, %bias : tensor<2x4xf32>, tensor<4xf32>) outs(%y_init : tensor<2x4xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
