// RUN: quant-opt %s --quant-annotate -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=' as "' < %t.mlir
// RUN: quant-opt %t.mlir --quant-annotate | diff %t.mlir -

// CHECK-LABEL: func @hwcf_channel_axis
// CHECK: as "conv.input"
// CHECK: as "conv.weight"{{.*}} axes [3]
func.func @hwcf_channel_axis(%x: tensor<1x4x4x2xf32>) -> tensor<1x3x3x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2x2x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x3x3x2xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x4x4x2xf32>, tensor<2x2x2x2xf32>)
      outs(%y_init : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32> loc("conv")
  return %y : tensor<1x3x3x2xf32>
}

// CHECK-LABEL: func @max_pool_shares_its_scale
// CHECK: as "pool.input"
// CHECK: as "pool.output"{{ ?}}(#qgraph.shared<"pool.input">)
func.func @max_pool_shares_its_scale(%x: tensor<1x4x4x2xf32>) -> tensor<1x3x3x2xf32> {
  %window = tensor.empty() : tensor<2x2xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %y_empty = tensor.empty() : tensor<1x3x3x2xf32>
  %y_init = linalg.fill ins(%lowest : f32) outs(%y_empty : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %y = linalg.pooling_nhwc_max ins(%x, %window : tensor<1x4x4x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32> loc("pool")
  return %y : tensor<1x3x3x2xf32>
}

// CHECK-LABEL: func @readers_share_one_annotation
// CHECK: as "q.input"
// CHECK: as "q.weight"
// CHECK: as "k.weight"
func.func @readers_share_one_annotation(%x: tensor<2x4xf32>)
    -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %wq = arith.constant dense<0.5> : tensor<4x3xf32>
  %wk = arith.constant dense<0.25> : tensor<4x3xf32>
  %zero = arith.constant 0.0 : f32
  %q_empty = tensor.empty() : tensor<2x3xf32>
  %q_init = linalg.fill ins(%zero : f32) outs(%q_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %q = linalg.matmul ins(%x, %wq : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%q_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("q")
  %k_empty = tensor.empty() : tensor<2x3xf32>
  %k_init = linalg.fill ins(%zero : f32) outs(%k_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %k = linalg.matmul ins(%x, %wk : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%k_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("k")
  return %q, %k : tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: func @keep_float
// CHECK: as "mine"{{ ?}}(#qgraph.keep_float)
func.func @keep_float(%x: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %w = arith.constant dense<0.5> : tensor<4x3xf32>
  %kept = qgraph.annotate %x as "mine" (#qgraph.keep_float) : tensor<2x4xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%kept, %w : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// Only float code reads the sum, so the stream is not rounded.
// CHECK-LABEL: func @residual_stream_stays_float
// CHECK: as "branch.input"
// CHECK: as "branch.weight"
// CHECK: linalg.add {{.*}}ins(%{{.+}}, %arg1 :
func.func @residual_stream_stays_float(%x: tensor<2x4xf32>, %stream: tensor<2x4xf32>)
    -> tensor<2x4xf32> {
  %w = arith.constant dense<0.5> : tensor<4x4xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x4xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x4xf32>) -> tensor<2x4xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x4xf32>)
      outs(%p_init : tensor<2x4xf32>) -> tensor<2x4xf32> loc("branch")
  %s_init = tensor.empty() : tensor<2x4xf32>
  %s = linalg.add ins(%p, %stream : tensor<2x4xf32>, tensor<2x4xf32>)
      outs(%s_init : tensor<2x4xf32>) -> tensor<2x4xf32>
  %y_init = tensor.empty() : tensor<2x4xf32>
  %y = linalg.exp ins(%s : tensor<2x4xf32>)
      outs(%y_init : tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// The skip edge is quantized; the side that comes from the accumulator is not.
// CHECK-LABEL: func @residual_between_layers
// CHECK-DAG: as "first.input"
// CHECK-DAG: %[[SKIP:.+]] = qgraph.annotate %arg1 as "sum.input"
// CHECK: as "first.weight"
// CHECK: %[[P:.+]] = linalg.matmul
// CHECK: linalg.add {{.*}}ins(%[[P]], %[[SKIP]] :
// CHECK: as "second.input"
// CHECK: as "second.weight"
func.func @residual_between_layers(%x: tensor<2x4xf32>, %skip: tensor<2x4xf32>)
    -> tensor<2x3xf32> {
  %w = arith.constant dense<0.5> : tensor<4x4xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x4xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x4xf32>) -> tensor<2x4xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x4xf32>)
      outs(%p_init : tensor<2x4xf32>) -> tensor<2x4xf32> loc("first")
  %s_init = tensor.empty() : tensor<2x4xf32>
  %s = linalg.add ins(%p, %skip : tensor<2x4xf32>, tensor<2x4xf32>)
      outs(%s_init : tensor<2x4xf32>) -> tensor<2x4xf32> loc("sum")
  %v = arith.constant dense<0.5> : tensor<4x3xf32>
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%s, %v : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("second")
  return %y : tensor<2x3xf32>
}

// CHECK-LABEL: func @integers_are_left_alone
func.func @integers_are_left_alone(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y_init = tensor.empty() : tensor<4xi32>
  %y = linalg.add ins(%x, %x : tensor<4xi32>, tensor<4xi32>)
      outs(%y_init : tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}
