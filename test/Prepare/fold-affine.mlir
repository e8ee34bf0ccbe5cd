// RUN: quant-opt %s --quant-prepare --quant-fuse | FileCheck %s

// Kernel form shows the weight as [N, K]. Input and output channels are equal
// in number, so scaling the wrong axis would cause no shape error.
// With a = gamma / sqrt(variance) = [2, 0.5], the bias is a * (bias - mean) + beta.
// CHECK-LABEL: func @batch_norm
// CHECK-DAG: %[[W:.+]] = arith.constant dense<{{\[+}}2.000000e+00, 4.000000e+00{{[], []+}}1.500000e+00, 2.000000e+00]
// CHECK-DAG: %[[B:.+]] = arith.constant dense<[1.400000e+01, 2.100000e+01]>
// CHECK: qkernel.conv2d {{.*}}, %[[W]] bias %[[B]]
// CHECK-NOT: linalg.generic
func.func @batch_norm(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = arith.constant dense<[[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]]> : tensor<2x2x1x1xf32>
  %bias = arith.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %mean = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %variance = arith.constant dense<[4.0, 16.0]> : tensor<2xf32>
  %gamma = arith.constant dense<[4.0, 2.0]> : tensor<2xf32>
  %beta = arith.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %init_init = tensor.empty() : tensor<1x2x2x2xf32>
  %init = linalg.broadcast ins(%bias : tensor<2xf32>)
      outs(%init_init : tensor<1x2x2x2xf32>) dimensions = [0, 2, 3]
  %conv = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32>)
      outs(%init : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %y_init = tensor.empty() : tensor<1x2x2x2xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, c, h, w) -> (n, c, h, w)>,
                       affine_map<(n, c, h, w) -> (c)>,
                       affine_map<(n, c, h, w) -> (c)>,
                       affine_map<(n, c, h, w) -> (c)>,
                       affine_map<(n, c, h, w) -> (c)>,
                       affine_map<(n, c, h, w) -> (n, c, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%conv, %mean, %variance, %gamma, %beta : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) outs(%y_init : tensor<1x2x2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32, %e: f32, %out: f32):
    %centred = arith.subf %a, %b : f32
    %deviation = math.sqrt %c : f32
    %normal = arith.divf %centred, %deviation : f32
    %scaled = arith.mulf %normal, %d : f32
    %shifted = arith.addf %scaled, %e : f32
    linalg.yield %shifted : f32
  } -> tensor<1x2x2x2xf32>
  return %y : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: func @bias_then_scale
// CHECK-DAG: %[[W:.+]] = arith.constant dense<{{\[\[}}2.000000e+00, 6.000000e+00], [-2.000000e+00, -4.000000e+00]]>
// CHECK-DAG: %[[B:.+]] = arith.constant dense<[1.000000e+01, -7.000000e+00]>
// CHECK: %[[Y:.+]] = qkernel.linear {{.*}}, %[[W]] bias %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @bias_then_scale(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %bias = arith.constant dense<[5.0, 7.0]> : tensor<2xf32>
  %scale = arith.constant dense<[2.0, -1.0]> : tensor<2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %s_init = tensor.empty() : tensor<2x2xf32>
  %s = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%p, %bias : tensor<2x2xf32>, tensor<2xf32>) outs(%s_init : tensor<2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%s, %scale : tensor<2x2xf32>, tensor<2xf32>) outs(%y_init : tensor<2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %scaled = arith.mulf %a, %b : f32
    linalg.yield %scaled : f32
  } -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: func @result_has_other_users
// CHECK: %[[W:.+]] = arith.constant dense<5.000000e-01>
// CHECK: %[[P:.+]] = qkernel.linear {{.*}}, %[[W]] :
// CHECK: linalg.mul ins(%[[P]],
// CHECK: return %[[P]],
func.func @result_has_other_users(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %scale = arith.constant dense<4.0> : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.mul ins(%p, %scale : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %p, %y : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: func @weight_has_other_users
// CHECK: %[[SCALED:.+]] = arith.constant dense<2.000000e+00>
// CHECK: qkernel.linear "scaled" %arg0, %[[SCALED]]
// CHECK: %[[W:.+]] = arith.constant dense<5.000000e-01>
// CHECK: qkernel.linear "plain" %arg1, %[[W]]
func.func @weight_has_other_users(%x: tensor<2x2xf32>, %other: tensor<2x2xf32>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %scale = arith.constant dense<4.0> : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32> loc("scaled")
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.mul ins(%p, %scale : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %z_empty = tensor.empty() : tensor<2x2xf32>
  %z_init = linalg.fill ins(%zero : f32) outs(%z_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %z = linalg.matmul ins(%other, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%z_init : tensor<2x2xf32>) -> tensor<2x2xf32> loc("plain")
  return %y, %z : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: func @scale_varies_by_row
// CHECK: qkernel.linear
// CHECK: arith.mulf
func.func @scale_varies_by_row(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %scale = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%p, %scale : tensor<2x2xf32>, tensor<2xf32>) outs(%y_init : tensor<2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %scaled = arith.mulf %a, %b : f32
    linalg.yield %scaled : f32
  } -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: func @not_affine
// CHECK: qkernel.linear
// CHECK: linalg.div
func.func @not_affine(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %numerator = arith.constant dense<4.0> : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.div ins(%numerator, %p : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
