// The float source of the other files here, which release 0.1 wrote. They must
// keep opening with the same results, so never regenerate them.
func.func @main(%x: tensor<1x1x3x3xf32>) -> tensor<1x2xf32> {
  %k = arith.constant dense<[[[[1.0, -2.0], [0.5, 3.0]]]]> : tensor<1x1x2x2xf32>
  %bias = arith.constant dense<0.25> : tensor<1x1x2x2xf32>
  %c = linalg.conv_2d_nchw_fchw ins(%x, %k : tensor<1x1x3x3xf32>, tensor<1x1x2x2xf32>)
      outs(%bias : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %flat = tensor.collapse_shape %c [[0], [1, 2, 3]] : tensor<1x1x2x2xf32> into tensor<1x4xf32>
  %w = arith.constant dense<[[1.0, 0.5], [-1.0, 0.25], [2.0, -0.75], [0.125, 1.0]]> : tensor<4x2xf32>
  %zero = arith.constant dense<0.0> : tensor<1x2xf32>
  %y = linalg.matmul ins(%flat, %w : tensor<1x4xf32>, tensor<4x2xf32>)
      outs(%zero : tensor<1x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
