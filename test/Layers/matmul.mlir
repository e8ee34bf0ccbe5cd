// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor

// CHECK: plain matmul tensor<2x4xf32>, tensor<4x3xf32> -> tensor<2x3xf32>
func.func @plain(%x: tensor<2x4xf32>, %k: tensor<4x3xf32>) -> tensor<2x3xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%x, %k : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("plain")
  return %y : tensor<2x3xf32>
}

// CHECK: batched matmul tensor<5x2x4xf32>, tensor<5x4x3xf32> -> tensor<5x2x3xf32>
func.func @batched(%x: tensor<5x2x4xf32>, %k: tensor<5x4x3xf32>) -> tensor<5x2x3xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<5x2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<5x2x3xf32>) -> tensor<5x2x3xf32>
  %y = linalg.batch_matmul ins(%x, %k : tensor<5x2x4xf32>, tensor<5x4x3xf32>)
      outs(%y_init : tensor<5x2x3xf32>) -> tensor<5x2x3xf32> loc("batched")
  return %y : tensor<5x2x3xf32>
}

// CHECK: scores matmul tensor<2x5x3x4xf32>, tensor<2x6x3x4xf32> -> tensor<2x3x5x6xf32>
func.func @attention_scores(%x: tensor<2x5x3x4xf32>, %k: tensor<2x6x3x4xf32>)
    -> tensor<2x3x5x6xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3x5x6xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3x5x6xf32>) -> tensor<2x3x5x6xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, h, m, n, d) -> (i, m, h, d)>,
                       affine_map<(i, h, m, n, d) -> (i, n, h, d)>,
                       affine_map<(i, h, m, n, d) -> (i, h, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %k : tensor<2x5x3x4xf32>, tensor<2x6x3x4xf32>) outs(%y_init : tensor<2x3x5x6xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %out, %product : f32
    linalg.yield %sum : f32
  } -> tensor<2x3x5x6xf32> loc("scores")
  return %y : tensor<2x3x5x6xf32>
}

// A constant that differs across the batch is not one weight matrix.
// CHECK: varying matmul
// CHECK-SAME: tensor<2x3x1xf32>, tensor<2x1x2xf32> -> tensor<2x3x2xf32>
func.func @constant_varies_over_batch(%x: tensor<2x3x1xf32>) -> tensor<2x3x2xf32> {
  %k = arith.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3x2xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3x2xf32>) -> tensor<2x3x2xf32>
  %y = linalg.batch_matmul ins(%x, %k : tensor<2x3x1xf32>, tensor<2x1x2xf32>)
      outs(%y_init : tensor<2x3x2xf32>) -> tensor<2x3x2xf32> loc("varying")
  return %y : tensor<2x3x2xf32>
}
