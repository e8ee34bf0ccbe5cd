// Nothing here is the layer that it resembles, and all of it still lowers.
// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor
// RUN: quant-opt %s --quant-lower -o /dev/null

func.func @integer_matmul(%x: tensor<2x4xi32>, %k: tensor<4x3xi32>) -> tensor<2x3xi32> {
  %zero = arith.constant 0 : i32
  %y_empty = tensor.empty() : tensor<2x3xi32>
  %y_init = linalg.fill ins(%zero : i32) outs(%y_empty : tensor<2x3xi32>) -> tensor<2x3xi32>
  %y = linalg.matmul ins(%x, %k : tensor<2x4xi32>, tensor<4x3xi32>)
      outs(%y_init : tensor<2x3xi32>) -> tensor<2x3xi32>
  return %y : tensor<2x3xi32>
}

func.func @subtracts_products(%x: tensor<2x4xf32>, %k: tensor<4x3xf32>) -> tensor<2x3xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %k : tensor<2x4xf32>, tensor<4x3xf32>) outs(%y_init : tensor<2x3xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %p = arith.mulf %a, %b : f32
    %rest = arith.subf %out, %p : f32
    linalg.yield %rest : f32
  } -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

func.func @squares_one_operand(%x: tensor<2x4xf32>, %k: tensor<4x3xf32>) -> tensor<2x3xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %k : tensor<2x4xf32>, tensor<4x3xf32>) outs(%y_init : tensor<2x3xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %p = arith.mulf %a, %a : f32
    %sum = arith.addf %out, %p : f32
    linalg.yield %sum : f32
  } -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

func.func @sum_of_squares(%x: tensor<2x4xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<2xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<2xf32>) -> tensor<2xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %x : tensor<2x4xf32>, tensor<2x4xf32>) outs(%y_init : tensor<2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %out, %product : f32
    linalg.yield %sum : f32
  } -> tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @max_pool_from_zero(%x: tensor<1x4x4x2xf32>) -> tensor<1x3x3x2xf32> {
  %window = tensor.empty() : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x3x3x2xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %y = linalg.pooling_nhwc_max ins(%x, %window : tensor<1x4x4x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  return %y : tensor<1x3x3x2xf32>
}

func.func @min_pool(%x: tensor<1x4x4x2xf32>) -> tensor<1x3x3x2xf32> {
  %window = tensor.empty() : tensor<2x2xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %y_empty = tensor.empty() : tensor<1x3x3x2xf32>
  %y_init = linalg.fill ins(%lowest : f32) outs(%y_empty : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %y = linalg.pooling_nhwc_min ins(%x, %window : tensor<1x4x4x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  return %y : tensor<1x3x3x2xf32>
}

func.func @transposing_add(%x: tensor<4x4xf32>, %r: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y_init = tensor.empty() : tensor<4x4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>,
                       affine_map<(i, j) -> (j, i)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %r : tensor<4x4xf32>, tensor<4x4xf32>) outs(%y_init : tensor<4x4xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// CHECK: unary_0 unary {{.*}}
func.func @threshold(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = arith.constant 0.0 : f32
  %limit = arith.constant 1.0 : f32
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%y_init : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %above = arith.cmpf ugt, %a, %limit : f32
    %kept = arith.select %above, %a, %low : f32
    linalg.yield %kept : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @bound_varies(%x: tensor<2xf32>) -> tensor<2xf32> {
  %low = arith.constant dense<[0.0, 1.0]> : tensor<2xf32>
  %y_init = tensor.empty() : tensor<2xf32>
  %y = linalg.max ins(%x, %low : tensor<2xf32>, tensor<2xf32>)
      outs(%y_init : tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
