module attributes {qgraph.version = 1 : i64} {
  func.func @main(%arg0: tensor<1x1x3x3xf32>) -> tensor<1x2xf32> {
    %0 = qgraph.annotate %arg0 as "conv2d_0.input"(#qgraph.spec<storage = i8, min = -128, max = 127>) range [-4.000000e+00, 4.000000e+00] {layer = "conv2d_0"} : tensor<1x1x3x3xf32>
    %cst = arith.constant dense<0.000000e+00> : tensor<1x2xf32>
    %cst_0 = arith.constant dense<[[1.000000e+00, 5.000000e-01], [-1.000000e+00, 2.500000e-01], [2.000000e+00, -7.500000e-01], [1.250000e-01, 1.000000e+00]]> : tensor<4x2xf32>
    %1 = qgraph.annotate %cst_0 as "linear_0.weight"(#qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>) axes [1] {layer = "linear_0"} : tensor<4x2xf32>
    %cst_1 = arith.constant dense<[[[[1.000000e+00, -2.000000e+00], [5.000000e-01, 3.000000e+00]]]]> : tensor<1x1x2x2xf32>
    %2 = qgraph.annotate %cst_1 as "conv2d_0.weight"(#qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>) axes [0] {layer = "conv2d_0"} : tensor<1x1x2x2xf32>
    %cst_2 = arith.constant dense<2.500000e-01> : tensor<1x1x2x2xf32>
    %3 = qgraph.annotate %cst_2 as "conv2d_0.bias"(#qgraph.derived<input = "conv2d_0.input", weight = "conv2d_0.weight">) axes [1] {layer = "conv2d_0"} : tensor<1x1x2x2xf32>
    %4 = linalg.conv_2d_nchw_fchw {qgraph.decision = "default: W8A8", qgraph.layer = "conv2d_0"} ins(%0, %2 : tensor<1x1x3x3xf32>, tensor<1x1x2x2xf32>) outs(%3 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
    %collapsed = tensor.collapse_shape %4 [[0], [1, 2, 3]] : tensor<1x1x2x2xf32> into tensor<1x4xf32>
    %5 = qgraph.annotate %collapsed as "linear_0.input"(#qgraph.spec<storage = i8, min = -128, max = 127>) range [1.750000e+00, 1.175000e+01] {layer = "linear_0"} : tensor<1x4xf32>
    %6 = linalg.matmul {qgraph.decision = "default: W8A8", qgraph.layer = "linear_0"} ins(%5, %1 : tensor<1x4xf32>, tensor<4x2xf32>) outs(%cst : tensor<1x2xf32>) -> tensor<1x2xf32>
    return %6 : tensor<1x2xf32>
  }
}

