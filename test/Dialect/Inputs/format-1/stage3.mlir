module attributes {qgraph.version = 1 : i64} {
  func.func @main(%arg0: tensor<1x1x3x3xf32>) -> tensor<1x2xf32> {
    %cst = arith.constant dense<-128> : tensor<i32>
    %cst_0 = arith.constant dense<0.0460784324> : tensor<f32>
    %cst_1 = arith.constant dense<7.41083873E-4> : tensor<1xf32>
    %cst_2 = arith.constant dense<337> : tensor<1xi32>
    %cst_3 = arith.constant dense<0.0236220472> : tensor<1xf32>
    %cst_4 = arith.constant dense<[[[42, -85], [21, 127]]]> : tensor<1x2x2xi8>
    %cst_5 = arith.constant dense<[0.0157480314, 0.00787401571]> : tensor<2xf32>
    %cst_6 = arith.constant dense<[[64, 64], [-64, 32], [127, -95], [8, 127]]> : tensor<4x2xi8>
    %cst_7 = arith.constant dense<0.000000e+00> : tensor<1x2xf32>
    %cst_8 = arith.constant dense<0.0313725509> : tensor<f32>
    %cst_9 = arith.constant dense<-1> : tensor<i32>
    %0 = qgraph.quantize %arg0, %cst_8, %cst_9 to [-128, 127] {layer = "conv2d_0"} : (tensor<1x1x3x3xf32>, tensor<f32>, tensor<i32>) -> tensor<1x1x3x3xi8>
    %1 = qgraph.dequantize %0, %cst_8, %cst_9 {layer = "conv2d_0"} : (tensor<1x1x3x3xi8>, tensor<f32>, tensor<i32>) -> tensor<1x1x3x3xf32>
    %2 = qgraph.dequantize %cst_6, %cst_5 axes [1] {layer = "linear_0"} : (tensor<4x2xi8>, tensor<2xf32>) -> tensor<4x2xf32>
    %3 = qgraph.dequantize %cst_4, %cst_3 axes [0] {layer = "conv2d_0"} : (tensor<1x2x2xi8>, tensor<1xf32>) -> tensor<1x2x2xf32>
    %4 = tensor.empty() : tensor<1x1x2x2xf32>
    %broadcasted = linalg.broadcast ins(%3 : tensor<1x2x2xf32>) outs(%4 : tensor<1x1x2x2xf32>) dimensions = [1] 
    %5 = qgraph.dequantize %cst_2, %cst_1 axes [0] {layer = "conv2d_0"} : (tensor<1xi32>, tensor<1xf32>) -> tensor<1xf32>
    %broadcasted_10 = linalg.broadcast ins(%5 : tensor<1xf32>) outs(%4 : tensor<1x1x2x2xf32>) dimensions = [0, 2, 3] 
    %6 = linalg.conv_2d_nchw_fchw {qgraph.layer = "conv2d_0"} ins(%1, %broadcasted : tensor<1x1x3x3xf32>, tensor<1x1x2x2xf32>) outs(%broadcasted_10 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
    %collapsed = tensor.collapse_shape %6 [[0], [1, 2, 3]] : tensor<1x1x2x2xf32> into tensor<1x4xf32>
    %7 = qgraph.quantize %collapsed, %cst_0, %cst to [-128, 127] {layer = "linear_0"} : (tensor<1x4xf32>, tensor<f32>, tensor<i32>) -> tensor<1x4xi8>
    %8 = qgraph.dequantize %7, %cst_0, %cst {layer = "linear_0"} : (tensor<1x4xi8>, tensor<f32>, tensor<i32>) -> tensor<1x4xf32>
    %9 = linalg.matmul {qgraph.layer = "linear_0"} ins(%8, %2 : tensor<1x4xf32>, tensor<4x2xf32>) outs(%cst_7 : tensor<1x2xf32>) -> tensor<1x2xf32>
    return %9 : tensor<1x2xf32>
  }
}

