// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor

// CHECK: plain linear tensor<2x4xf32>, tensor<4x3xf32> -> tensor<2x3xf32>
func.func @plain(%x: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %w = arith.constant dense<0.5> : tensor<4x3xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("plain")
  return %y : tensor<2x3xf32>
}

// The bias is part of the layer, not an add.
// CHECK: transposed linear tensor<?x4xf32>, tensor<4x3xf32> -> tensor<?x3xf32>
func.func @transposed_with_bias(%x: tensor<?x4xf32>) -> tensor<?x3xf32> {
  %w = arith.constant dense<0.5> : tensor<3x4xf32>
  %bias = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %t_init = tensor.empty() : tensor<4x3xf32>
  %t = linalg.transpose ins(%w : tensor<3x4xf32>)
      outs(%t_init : tensor<4x3xf32>) permutation = [1, 0]
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : tensor<?x4xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty(%batch) : tensor<?x3xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<?x3xf32>) -> tensor<?x3xf32>
  %p = linalg.matmul ins(%x, %t : tensor<?x4xf32>, tensor<4x3xf32>)
      outs(%p_init : tensor<?x3xf32>) -> tensor<?x3xf32> loc("transposed")
  %y_init = tensor.empty(%batch) : tensor<?x3xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%p, %bias : tensor<?x3xf32>, tensor<3xf32>) outs(%y_init : tensor<?x3xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK: batched linear tensor<5x2x4xf32>, tensor<5x4x3xf32> -> tensor<5x2x3xf32>
func.func @weight_copied_over_batch(%x: tensor<5x2x4xf32>) -> tensor<5x2x3xf32> {
  %w = arith.constant dense<0.5> : tensor<4x3xf32>
  %copies_init = tensor.empty() : tensor<5x4x3xf32>
  %copies = linalg.generic {
      indexing_maps = [affine_map<(i, k, n) -> (k, n)>,
                       affine_map<(i, k, n) -> (i, k, n)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%w : tensor<4x3xf32>) outs(%copies_init : tensor<5x4x3xf32>) {
  ^bb0(%a: f32, %out: f32):
    linalg.yield %a : f32
  } -> tensor<5x4x3xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<5x2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<5x2x3xf32>) -> tensor<5x2x3xf32>
  %y = linalg.batch_matmul ins(%x, %copies : tensor<5x2x4xf32>, tensor<5x4x3xf32>)
      outs(%y_init : tensor<5x2x3xf32>) -> tensor<5x2x3xf32> loc("batched")
  return %y : tensor<5x2x3xf32>
}

// CHECK: generic linear tensor<5x2x4xf32>, tensor<3x4xf32> -> tensor<5x2x3xf32>
func.func @generic(%x: tensor<5x2x4xf32>) -> tensor<5x2x3xf32> {
  %w = arith.constant dense<0.5> : tensor<3x4xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<5x2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<5x2x3xf32>) -> tensor<5x2x3xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, m, n, k) -> (i, m, k)>,
                       affine_map<(i, m, n, k) -> (n, k)>,
                       affine_map<(i, m, n, k) -> (i, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<5x2x4xf32>, tensor<3x4xf32>) outs(%y_init : tensor<5x2x3xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %out, %product : f32
    linalg.yield %sum : f32
  } -> tensor<5x2x3xf32> loc("generic")
  return %y : tensor<5x2x3xf32>
}

// CHECK: weight_first linear tensor<4xf32>, tensor<3x4xf32> -> tensor<3xf32>
func.func @weight_first(%x: tensor<4xf32>) -> tensor<3xf32> {
  %w = arith.constant dense<0.5> : tensor<3x4xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<3xf32>) -> tensor<3xf32>
  %y = linalg.matvec ins(%w, %x : tensor<3x4xf32>, tensor<4xf32>)
      outs(%y_init : tensor<3xf32>) -> tensor<3xf32> loc("weight_first")
  return %y : tensor<3xf32>
}

// CHECK: widened linear tensor<2x4xf32>, tensor<4x3xf32> -> tensor<2x3xf32>
func.func @half_precision_weight(%x: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %half = arith.constant dense<0.5> : tensor<4x3xf16>
  %w_init = tensor.empty() : tensor<4x3xf32>
  %w = linalg.generic {
      indexing_maps = [affine_map<(k, n) -> (k, n)>,
                       affine_map<(k, n) -> (k, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%half : tensor<4x3xf16>) outs(%w_init : tensor<4x3xf32>) {
  ^bb0(%a: f16, %out: f32):
    %wide = arith.extf %a : f16 to f32
    linalg.yield %wide : f32
  } -> tensor<4x3xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("widened")
  return %y : tensor<2x3xf32>
}

// CHECK: elided linear tensor<2x4xf32>, tensor<4x3xf32> -> tensor<2x3xf32>
func.func @elided(%x: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<4x3xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<2x3xf32>) -> tensor<2x3xf32> loc("elided")
  return %y : tensor<2x3xf32>
}
