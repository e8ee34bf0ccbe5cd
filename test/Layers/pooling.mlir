// RUN: quant-opt %s --quant-fuse | FileCheck %s
// RUN: quant-opt %s --linalg-generalize-named-ops --quant-fuse | FileCheck %s

// CHECK-LABEL: func @max_nchw_padded
// CHECK: qkernel.max_pool2d {{.*}}kernel = array<i64: 3, 3>, padding = array<i64: 1, 1, 1, 1>, strides = array<i64: 2, 2>} : (tensor<1x8x8x2xf32>)
func.func @max_nchw_padded(%x: tensor<1x2x8x8xf32>) -> tensor<1x2x4x4xf32> {
  %p_value = arith.constant 0xFF800000 : f32
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %p_value : f32
  } : tensor<1x2x8x8xf32> to tensor<1x2x10x10xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %y_empty = tensor.empty() : tensor<1x2x4x4xf32>
  %y_init = linalg.fill ins(%lowest : f32) outs(%y_empty : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  %y = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>}
      ins(%p, %window : tensor<1x2x10x10xf32>, tensor<3x3xf32>)
      outs(%y_init : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  return %y : tensor<1x2x4x4xf32>
}

// A padded zero can win, so it is not the kernel's padding.
// CHECK-LABEL: func @max_nhwc_zero_padded
// CHECK: tensor.pad
// CHECK: qkernel.max_pool2d {{.*}}padding = array<i64: 0, 0, 0, 0>
func.func @max_nhwc_zero_padded(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %p_value = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %p_value : f32
  } : tensor<1x4x4x2xf32> to tensor<1x6x6x2xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %y_empty = tensor.empty() : tensor<1x4x4x2xf32>
  %y_init = linalg.fill ins(%lowest : f32) outs(%y_empty : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  %y = linalg.pooling_nhwc_max ins(%p, %window : tensor<1x6x6x2xf32>, tensor<3x3xf32>)
      outs(%y_init : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: func @sum_then_divide
// CHECK: qkernel.avg_pool2d {{.*}}divisor = 6.000000e+00 : f32, kernel = array<i64: 2, 3>
// CHECK-NOT: arith.divf
func.func @sum_then_divide(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x3x2xf32> {
  %window = tensor.empty() : tensor<2x3xf32>
  %six = arith.constant 6.0 : f32
  %zero = arith.constant 0.0 : f32
  %s_empty = tensor.empty() : tensor<1x2x3x2xf32>
  %s_init = linalg.fill ins(%zero : f32) outs(%s_empty : tensor<1x2x3x2xf32>) -> tensor<1x2x3x2xf32>
  %s = linalg.pooling_nchw_sum ins(%x, %window : tensor<1x2x4x4xf32>, tensor<2x3xf32>)
      outs(%s_init : tensor<1x2x3x2xf32>) -> tensor<1x2x3x2xf32>
  %y_init = tensor.empty() : tensor<1x2x3x2xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, c, h, w) -> (n, c, h, w)>,
                       affine_map<(n, c, h, w) -> (n, c, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%s : tensor<1x2x3x2xf32>) outs(%y_init : tensor<1x2x3x2xf32>) {
  ^bb0(%a: f32, %out: f32):
    %mean = arith.divf %a, %six : f32
    linalg.yield %mean : f32
  } -> tensor<1x2x3x2xf32>
  return %y : tensor<1x2x3x2xf32>
}

// CHECK-LABEL: func @global_mean
// CHECK: qkernel.avg_pool2d {{.*}}divisor = 1.600000e+01 : f32, kernel = array<i64: 0, 0>
// CHECK-NOT: arith.mulf
func.func @global_mean(%x: tensor<1x4x4x2xf32>) -> tensor<1x2xf32> {
  %factor = arith.constant dense<0.0625> : tensor<1x2xf32>
  %zero = arith.constant 0.0 : f32
  %s_empty = tensor.empty() : tensor<1x2xf32>
  %s_init = linalg.fill ins(%zero : f32) outs(%s_empty : tensor<1x2xf32>) -> tensor<1x2xf32>
  %s = linalg.generic {
      indexing_maps = [affine_map<(n, h, w, c) -> (n, h, w, c)>,
                       affine_map<(n, h, w, c) -> (n, c)>],
      iterator_types = ["parallel", "reduction", "reduction", "parallel"]}
      ins(%x : tensor<1x4x4x2xf32>) outs(%s_init : tensor<1x2xf32>) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %out : f32
    linalg.yield %sum : f32
  } -> tensor<1x2xf32>
  %y_init = tensor.empty() : tensor<1x2xf32>
  %y = linalg.mul ins(%s, %factor : tensor<1x2xf32>, tensor<1x2xf32>)
      outs(%y_init : tensor<1x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
