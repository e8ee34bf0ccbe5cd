// RUN: quant-opt %s --quant-lower --split-input-file | FileCheck %s --implicit-check-not='call @qrt_cpu_parallel_for'

// CHECK-LABEL: func.func @named_run
// CHECK: call @qrt_cpu_parallel_for
func.func @named(%x: tensor<16x128xf32>) -> tensor<16x128xf32> {
  %empty = tensor.empty() : tensor<16x128xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<16x128xf32>) outs(%empty : tensor<16x128xf32>) -> tensor<16x128xf32>
  return %y : tensor<16x128xf32>
}

// -----

// torch-mlir also computes the index of the maximum, which nothing reads.
// CHECK-LABEL: func.func @with_index_run
// CHECK: call @qrt_cpu_parallel_for
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
func.func @with_index(%x: tensor<16x128xf32>) -> tensor<16x128xf32> {
  %low = arith.constant dense<0xFF800000> : tensor<16xf32>
  %first = arith.constant dense<0> : tensor<16xi64>
  %peak, %where = linalg.generic {indexing_maps = [#all, #row, #row],
                                  iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<16x128xf32>) outs(%low, %first : tensor<16xf32>, tensor<16xi64>) {
  ^bb0(%a: f32, %best: f32, %best_index: i64):
    %n = linalg.index 1 : index
    %index = arith.index_cast %n : index to i64
    %max = arith.maximumf %a, %best : f32
    %above = arith.cmpf ogt, %a, %best : f32
    %chosen = arith.select %above, %index, %best_index : i64
    linalg.yield %max, %chosen : f32, i64
  } -> (tensor<16xf32>, tensor<16xi64>)
  %column = tensor.expand_shape %peak [[0, 1]] output_shape [16, 1] : tensor<16xf32> into tensor<16x1xf32>
  %shifted_init = tensor.empty() : tensor<16x128xf32>
  %shifted = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %column : tensor<16x128xf32>, tensor<16x1xf32>) outs(%shifted_init : tensor<16x128xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %difference = arith.subf %a, %b : f32
    linalg.yield %difference : f32
  } -> tensor<16x128xf32>
  %e_init = tensor.empty() : tensor<16x128xf32>
  %e = linalg.exp ins(%shifted : tensor<16x128xf32>)
      outs(%e_init : tensor<16x128xf32>) -> tensor<16x128xf32>
  %zero = arith.constant 0.0 : f32
  %total_empty = tensor.empty() : tensor<16x1xf32>
  %total_init = linalg.fill ins(%zero : f32) outs(%total_empty : tensor<16x1xf32>) -> tensor<16x1xf32>
  %total = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%e : tensor<16x128xf32>) outs(%total_init : tensor<16x1xf32>) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %out : f32
    linalg.yield %sum : f32
  } -> tensor<16x1xf32>
  %y_init = tensor.empty() : tensor<16x128xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, 0)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%e, %total : tensor<16x128xf32>, tensor<16x1xf32>) outs(%y_init : tensor<16x128xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %share = arith.divf %a, %b : f32
    linalg.yield %share : f32
  } -> tensor<16x128xf32>
  return %y : tensor<16x128xf32>
}
