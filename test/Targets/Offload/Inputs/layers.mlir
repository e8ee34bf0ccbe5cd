func.func @main(%image: tensor<1x4x4x2xf32>, %x: tensor<?x256xf32>)
    -> (tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>, tensor<?x2xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<1x4x4x2xf32>
  %filter = arith.constant dense<[[[[0.5, -1.0]]], [[[2.0, 0.25]]]]> : tensor<2x1x1x2xf32>
  %plain = linalg.conv_2d_nhwc_fhwc ins(%image, %filter : tensor<1x4x4x2xf32>, tensor<2x1x1x2xf32>)
      outs(%zeros : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> loc("conv2d")
  %each = arith.constant dense<[[[0.5, -1.0]]]> : tensor<1x1x2xf32>
  %depthwise = linalg.depthwise_conv_2d_nhwc_hwc ins(%image, %each : tensor<1x4x4x2xf32>, tensor<1x1x2xf32>)
      outs(%zeros : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> loc("depthwise")

  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<0.5> : tensor<256x2xf32>
  %rows = tensor.dim %x, %c0 : tensor<?x256xf32>
  %empty = tensor.empty(%rows) : tensor<?x2xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x256xf32>, tensor<256x2xf32>)
      outs(%start : tensor<?x2xf32>) -> tensor<?x2xf32> loc("linear")
  return %plain, %depthwise, %y : tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>, tensor<?x2xf32>
}
