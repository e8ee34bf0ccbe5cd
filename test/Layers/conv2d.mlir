// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --check-prefix=LIST
// RUN: quant-opt %s --quant-fuse | FileCheck %s --implicit-check-not=linalg.conv
// RUN: quant-opt %s --linalg-generalize-named-ops --quant-fuse | FileCheck %s

// LIST-COUNT-9: {{^}}conv2d_{{[0-8]}} conv2d

// CHECK-LABEL: func @nchw_padded_with_bias
// CHECK-NOT: tensor.pad
// CHECK: qkernel.conv2d {{.*}} bias {{.*}}groups = 1 : i64, padding = array<i64: 1, 0, 2, 1>, strides = array<i64: 2, 2>} : (tensor<1x2x8x8xf32>
func.func @nchw_padded_with_bias(%x: tensor<1x8x2x8xf32>) -> tensor<1x3x2x4xf32> {
  %w = arith.constant dense<0.5> : tensor<3x8x3x3xf32>
  %bias = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %p_value = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 0] high[0, 0, 2, 1] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %p_value : f32
  } : tensor<1x8x2x8xf32> to tensor<1x8x5x9xf32>
  %init_init = tensor.empty() : tensor<1x3x2x4xf32>
  %init = linalg.broadcast ins(%bias : tensor<3xf32>)
      outs(%init_init : tensor<1x3x2x4xf32>) dimensions = [0, 2, 3]
  %y = linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>}
      ins(%p, %w : tensor<1x8x5x9xf32>, tensor<3x8x3x3xf32>)
      outs(%init : tensor<1x3x2x4xf32>) -> tensor<1x3x2x4xf32>
  return %y : tensor<1x3x2x4xf32>
}

// CHECK-LABEL: func @nhwc_dilated
// CHECK: qkernel.conv2d {{.*}}dilations = array<i64: 2, 2>{{.*}}(tensor<?x8x8x2xf32>, tensor<5x3x2x2xf32>) -> tensor<?x4x6x5xf32>
func.func @nhwc_dilated(%x: tensor<?x8x8x2xf32>) -> tensor<?x4x6x5xf32> {
  %w = arith.constant dense<0.5> : tensor<3x2x2x5xf32>
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : tensor<?x8x8x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty(%batch) : tensor<?x4x6x5xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<?x4x6x5xf32>) -> tensor<?x4x6x5xf32>
  %y = linalg.conv_2d_nhwc_hwcf {dilations = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<?x8x8x2xf32>, tensor<3x2x2x5xf32>)
      outs(%y_init : tensor<?x4x6x5xf32>) -> tensor<?x4x6x5xf32>
  return %y : tensor<?x4x6x5xf32>
}

// CHECK-LABEL: func @nhwc_fhwc
// CHECK: qkernel.conv2d {{.*}}(tensor<1x8x8x2xf32>, tensor<5x3x3x2xf32>) -> tensor<1x6x6x5xf32>
func.func @nhwc_fhwc(%x: tensor<1x8x8x2xf32>) -> tensor<1x6x6x5xf32> {
  %w = arith.constant dense<0.5> : tensor<5x3x3x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x6x6x5xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x6x6x5xf32>) -> tensor<1x6x6x5xf32>
  %y = linalg.conv_2d_nhwc_fhwc ins(%x, %w : tensor<1x8x8x2xf32>, tensor<5x3x3x2xf32>)
      outs(%y_init : tensor<1x6x6x5xf32>) -> tensor<1x6x6x5xf32>
  return %y : tensor<1x6x6x5xf32>
}

// CHECK-LABEL: func @depthwise_nchw
// CHECK: qkernel.conv2d {{.*}}groups = 4 {{.*}}tensor<4x3x3x1xf32>
func.func @depthwise_nchw(%x: tensor<1x4x8x8xf32>) -> tensor<1x4x6x6xf32> {
  %w = arith.constant dense<0.5> : tensor<4x3x3xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x4x6x6xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x4x6x6xf32>) -> tensor<1x4x6x6xf32>
  %y = linalg.depthwise_conv_2d_nchw_chw ins(%x, %w : tensor<1x4x8x8xf32>, tensor<4x3x3xf32>)
      outs(%y_init : tensor<1x4x6x6xf32>) -> tensor<1x4x6x6xf32>
  return %y : tensor<1x4x6x6xf32>
}

// CHECK-LABEL: func @depthwise_nhwc
// CHECK: qkernel.conv2d {{.*}}groups = 4 {{.*}}tensor<4x3x3x1xf32>
func.func @depthwise_nhwc(%x: tensor<1x8x8x4xf32>) -> tensor<1x6x6x4xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x4xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x6x6x4xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x6x6x4xf32>) -> tensor<1x6x6x4xf32>
  %y = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : tensor<1x8x8x4xf32>, tensor<3x3x4xf32>)
      outs(%y_init : tensor<1x6x6x4xf32>) -> tensor<1x6x6x4xf32>
  return %y : tensor<1x6x6x4xf32>
}

// CHECK-LABEL: func @depthwise_multiplier
// CHECK: qkernel.conv2d {{.*}}groups = 4 {{.*}}tensor<8x3x3x1xf32>
func.func @depthwise_multiplier(%x: tensor<1x8x8x4xf32>) -> tensor<1x6x6x4x2xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x4x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x6x6x4x2xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x6x6x4x2xf32>) -> tensor<1x6x6x4x2xf32>
  %y = linalg.depthwise_conv_2d_nhwc_hwcm ins(%x, %w : tensor<1x8x8x4xf32>, tensor<3x3x4x2xf32>)
      outs(%y_init : tensor<1x6x6x4x2xf32>) -> tensor<1x6x6x4x2xf32>
  return %y : tensor<1x6x6x4x2xf32>
}

// CHECK-LABEL: func @grouped
// CHECK: qkernel.conv2d {{.*}}groups = 2 {{.*}}(tensor<1x8x8x4xf32>, tensor<10x3x3x2xf32>) -> tensor<1x6x6x10xf32>
func.func @grouped(%x: tensor<1x4x8x8xf32>) -> tensor<1x10x6x6xf32> {
  %w = arith.constant dense<0.5> : tensor<2x5x2x3x3xf32>
  %split = tensor.expand_shape %x [[0], [1, 2], [3], [4]] output_shape [1, 2, 2, 8, 8] : tensor<1x4x8x8xf32> into tensor<1x2x2x8x8xf32>
  %zero = arith.constant 0.0 : f32
  %c_empty = tensor.empty() : tensor<1x2x5x6x6xf32>
  %c_init = linalg.fill ins(%zero : f32) outs(%c_empty : tensor<1x2x5x6x6xf32>) -> tensor<1x2x5x6x6xf32>
  %c = linalg.conv_2d_ngchw_gfchw ins(%split, %w : tensor<1x2x2x8x8xf32>, tensor<2x5x2x3x3xf32>)
      outs(%c_init : tensor<1x2x5x6x6xf32>) -> tensor<1x2x5x6x6xf32>
  %y = tensor.collapse_shape %c [[0], [1, 2], [3], [4]] : tensor<1x2x5x6x6xf32> into tensor<1x10x6x6xf32>
  return %y : tensor<1x10x6x6xf32>
}

// CHECK-LABEL: func @generic_without_batch
// CHECK: qkernel.conv2d {{.*}}strides = array<i64: 2, 1>} : (tensor<1x7x8x2xf32>, tensor<5x3x3x2xf32>) -> tensor<1x3x6x5xf32>
func.func @generic_without_batch(%x: tensor<2x7x8xf32>) -> tensor<5x3x6xf32> {
  %w = arith.constant dense<0.5> : tensor<5x2x3x3xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<5x3x6xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<5x3x6xf32>) -> tensor<5x3x6xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(f, h, w, c, i, j) -> (c, h * 2 + i, w + j)>,
                       affine_map<(f, h, w, c, i, j) -> (f, c, i, j)>,
                       affine_map<(f, h, w, c, i, j) -> (f, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]}
      ins(%x, %w : tensor<2x7x8xf32>, tensor<5x2x3x3xf32>) outs(%y_init : tensor<5x3x6xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %out, %product : f32
    linalg.yield %sum : f32
  } -> tensor<5x3x6xf32>
  return %y : tensor<5x3x6xf32>
}

// CHECK-LABEL: func @nonzero_padding_stays_outside
// CHECK: tensor.pad
// CHECK: qkernel.conv2d {{.*}}padding = array<i64: 0, 0, 0, 0>
func.func @nonzero_padding_stays_outside(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x5xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x2x5xf32>
  %p_value = arith.constant 1.0 : f32
  %p = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %p_value : f32
  } : tensor<1x4x4x2xf32> to tensor<1x6x6x2xf32>
  %zero = arith.constant 0.0 : f32
  %y_empty = tensor.empty() : tensor<1x4x4x5xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x4x4x5xf32>) -> tensor<1x4x4x5xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%p, %w : tensor<1x6x6x2xf32>, tensor<3x3x2x5xf32>)
      outs(%y_init : tensor<1x4x4x5xf32>) -> tensor<1x4x4x5xf32>
  return %y : tensor<1x4x4x5xf32>
}
