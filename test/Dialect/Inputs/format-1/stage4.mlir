module attributes {qgraph.version = 1 : i64} {
  func.func @main(%arg0: tensor<1x1x3x3xf32>) -> tensor<1x2xf32> {
    %cst = arith.constant dense<[[64, -64, 127, 8], [64, 32, -95, 127]]> : tensor<2x4xi8>
    %cst_0 = arith.constant dense<[[[[42], [-85]], [[21], [127]]]]> : tensor<1x2x2x1xi8>
    %cst_1 = arith.constant dense<337> : tensor<1xi32>
    %cst_2 = arith.constant dense<0.0236220472> : tensor<1xf32>
    %cst_3 = arith.constant dense<[0.0157480314, 0.00787401571]> : tensor<2xf32>
    %cst_4 = arith.constant dense<0.0313725509> : tensor<f32>
    %cst_5 = arith.constant dense<-1> : tensor<i32>
    %0 = qgraph.quantize %arg0, %cst_4, %cst_5 to [-128, 127] {layer = "conv2d_0"} : (tensor<1x1x3x3xf32>, tensor<f32>, tensor<i32>) -> tensor<1x1x3x3xi8>
    %1 = tensor.empty() : tensor<1x3x3x1xi8>
    %transposed = linalg.transpose ins(%0 : tensor<1x1x3x3xi8>) outs(%1 : tensor<1x3x3x1xi8>) permutation = [0, 2, 3, 1] 
    %2 = qkernel.conv2d "conv2d_0" %transposed, %cst_0 scales %cst_2 bias %cst_1 {dilations = array<i64: 1, 1>, groups = 1 : i64, input_encoding = #qkernel.encoding<scale = 0.0313725509 : f32, zero_point = -1>, output_encoding = #qkernel.encoding<scale = 0.0460784324 : f32, zero_point = -128>, padding = array<i64: 0, 0, 0, 0>, strides = array<i64: 1, 1>} : (tensor<1x3x3x1xi8>, tensor<1x2x2x1xi8>, tensor<1xf32>, tensor<1xi32>) -> tensor<1x2x2x1xi8>
    %3 = tensor.empty() : tensor<1x1x2x2xi8>
    %transposed_6 = linalg.transpose ins(%2 : tensor<1x2x2x1xi8>) outs(%3 : tensor<1x1x2x2xi8>) permutation = [0, 3, 1, 2] 
    %collapsed = tensor.collapse_shape %transposed_6 [[0], [1, 2, 3]] : tensor<1x1x2x2xi8> into tensor<1x4xi8>
    %4 = qkernel.linear "linear_0" %collapsed, %cst scales %cst_3 {input_encoding = #qkernel.encoding<scale = 0.0460784324 : f32, zero_point = -128>} : (tensor<1x4xi8>, tensor<2x4xi8>, tensor<2xf32>) -> tensor<1x2xf32>
    return %4 : tensor<1x2xf32>
  }
}

