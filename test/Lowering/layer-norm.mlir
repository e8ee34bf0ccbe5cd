// RUN: quant-opt %s --quant-lower | FileCheck %s --implicit-check-not='call @qrt_cpu_parallel_for' --implicit-check-not='memref.alloc{{[^a]}}'

// Both reductions and the ops around them become one kernel.
// CHECK: call @qrt_cpu_parallel_for
func.func @main(%x: tensor<16x128xf32>, %gamma: tensor<128xf32>, %beta: tensor<128xf32>)
    -> tensor<16x128xf32> {
  %count = arith.constant 128.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %zero = arith.constant 0.0 : f32
  %total_empty = tensor.empty() : tensor<16x1xf32>
  %total_init = linalg.fill ins(%zero : f32) outs(%total_empty : tensor<16x1xf32>) -> tensor<16x1xf32>
  %total = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<16x128xf32>) outs(%total_init : tensor<16x1xf32>) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %out : f32
    linalg.yield %sum : f32
  } -> tensor<16x1xf32>
  %mean_init = tensor.empty() : tensor<16x1xf32>
  %mean = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%total : tensor<16x1xf32>) outs(%mean_init : tensor<16x1xf32>) {
  ^bb0(%a: f32, %out: f32):
    %share = arith.divf %a, %count : f32
    linalg.yield %share : f32
  } -> tensor<16x1xf32>
  %centred_init = tensor.empty() : tensor<16x128xf32>
  %centred = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean : tensor<16x128xf32>, tensor<16x1xf32>) outs(%centred_init : tensor<16x128xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %difference = arith.subf %a, %b : f32
    linalg.yield %difference : f32
  } -> tensor<16x128xf32>
  %squares_init = tensor.empty() : tensor<16x128xf32>
  %squares = linalg.mul ins(%centred, %centred : tensor<16x128xf32>, tensor<16x128xf32>)
      outs(%squares_init : tensor<16x128xf32>) -> tensor<16x128xf32>
  %energy_empty = tensor.empty() : tensor<16x1xf32>
  %energy_init = linalg.fill ins(%zero : f32) outs(%energy_empty : tensor<16x1xf32>) -> tensor<16x1xf32>
  %energy = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%squares : tensor<16x128xf32>) outs(%energy_init : tensor<16x1xf32>) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %out : f32
    linalg.yield %sum : f32
  } -> tensor<16x1xf32>
  %factor_init = tensor.empty() : tensor<16x1xf32>
  %factor = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%energy : tensor<16x1xf32>) outs(%factor_init : tensor<16x1xf32>) {
  ^bb0(%a: f32, %out: f32):
    %variance = arith.divf %a, %count : f32
    %safe = arith.addf %variance, %epsilon : f32
    %inverse = math.rsqrt %safe : f32
    linalg.yield %inverse : f32
  } -> tensor<16x1xf32>
  %y_init = tensor.empty() : tensor<16x128xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>,
                       affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%centred, %factor, %gamma, %beta : tensor<16x128xf32>, tensor<16x1xf32>, tensor<128xf32>, tensor<128xf32>) outs(%y_init : tensor<16x128xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32, %out: f32):
    %normal = arith.mulf %a, %b : f32
    %scaled = arith.mulf %normal, %c : f32
    %shifted = arith.addf %scaled, %d : f32
    linalg.yield %shifted : f32
  } -> tensor<16x128xf32>
  return %y : tensor<16x128xf32>
}
