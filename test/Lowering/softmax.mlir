// RUN: quant-opt %s --quant-lower | FileCheck %s --implicit-check-not='call @qrt_cpu_parallel_for' --implicit-check-not='memref.alloc{{[^a]}}'

// Both reductions and the three ops around them become one kernel.
// CHECK: call @qrt_cpu_parallel_for
func.func @main(%x: tensor<?x128xf32>) -> tensor<?x128xf32> {
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : tensor<?x128xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %peak_empty = tensor.empty(%batch) : tensor<?xf32>
  %peak_init = linalg.fill ins(%lowest : f32) outs(%peak_empty : tensor<?xf32>) -> tensor<?xf32>
  %peak = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x128xf32>) outs(%peak_init : tensor<?xf32>) {
  ^bb0(%a: f32, %out: f32):
    %max = arith.maximumf %a, %out : f32
    linalg.yield %max : f32
  } -> tensor<?xf32>
  %shifted_init = tensor.empty(%batch) : tensor<?x128xf32>
  %shifted = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %peak : tensor<?x128xf32>, tensor<?xf32>) outs(%shifted_init : tensor<?x128xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %difference = arith.subf %a, %b : f32
    linalg.yield %difference : f32
  } -> tensor<?x128xf32>
  %e_init = tensor.empty(%batch) : tensor<?x128xf32>
  %e = linalg.exp ins(%shifted : tensor<?x128xf32>)
      outs(%e_init : tensor<?x128xf32>) -> tensor<?x128xf32>
  %zero = arith.constant 0.0 : f32
  %total_empty = tensor.empty(%batch) : tensor<?xf32>
  %total_init = linalg.fill ins(%zero : f32) outs(%total_empty : tensor<?xf32>) -> tensor<?xf32>
  %total = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%e : tensor<?x128xf32>) outs(%total_init : tensor<?xf32>) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %out : f32
    linalg.yield %sum : f32
  } -> tensor<?xf32>
  %y_init = tensor.empty(%batch) : tensor<?x128xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%e, %total : tensor<?x128xf32>, tensor<?xf32>) outs(%y_init : tensor<?x128xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %share = arith.divf %a, %b : f32
    linalg.yield %share : f32
  } -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}
