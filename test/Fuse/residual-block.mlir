// RUN: %python -c "import numpy as np; np.save('%t.npy', np.linspace(-1, 1, 32, dtype='f').reshape(1, 2, 4, 4))"
// RUN: quant-opt %s --quantize=calibration=%t.npy -o %t.mlir
// RUN: quant-opt %t.mlir --quant-fuse | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=qgraph.dequantize
// RUN: quant-opt %t.mlir --quant-lower | FileCheck %s --check-prefix=CALLS --implicit-check-not='call @qrt_cpu_conv2d('

// Convolution, batch norm, add and ReLU are one op. Between the layers the
// tensor stays int8 and channels last.
// CHECK: qgraph.quantize %arg0
// CHECK: %[[X:.+]] = linalg.transpose {{.*}}outs(%{{.+}} : tensor<1x4x4x2xi8>)
// CHECK: %[[A:.+]] = qkernel.conv2d "first" %[[X]], {{.*}} bias %{{.+}} residual %[[X]] {clamp = array<f32: 0.000000e+00, 0x7F800000>{{.*}} -> tensor<1x4x4x2xi8>
// CHECK: %[[B:.+]] = qkernel.conv2d "second" %[[A]], {{.*}} -> tensor<1x4x4x3xf32>
// CHECK: linalg.transpose ins(%[[B]]

// CALLS-COUNT-2: call @qrt_cpu_conv2d(
func.func @main(%x: tensor<1x2x4x4xf32>) -> tensor<1x3x4x4xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2x3x3xf32>
  %scale = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %shift = arith.constant dense<[0.5, -0.5]> : tensor<2xf32>
  %p_value = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %p_value : f32
  } : tensor<1x2x4x4xf32> to tensor<1x2x6x6xf32>
  %zero = arith.constant 0.0 : f32
  %conv_empty = tensor.empty() : tensor<1x2x4x4xf32>
  %conv_init = linalg.fill ins(%zero : f32) outs(%conv_empty : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  %conv = linalg.conv_2d_nchw_fchw ins(%p, %w : tensor<1x2x6x6xf32>, tensor<2x2x3x3xf32>)
      outs(%conv_init : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32> loc("first")
  %norm_init = tensor.empty() : tensor<1x2x4x4xf32>
  %norm = linalg.generic {
      indexing_maps = [affine_map<(n, c, h, w) -> (n, c, h, w)>,
                       affine_map<(n, c, h, w) -> (c)>,
                       affine_map<(n, c, h, w) -> (c)>,
                       affine_map<(n, c, h, w) -> (n, c, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%conv, %scale, %shift : tensor<1x2x4x4xf32>, tensor<2xf32>, tensor<2xf32>) outs(%norm_init : tensor<1x2x4x4xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %out: f32):
    %scaled = arith.mulf %a, %b : f32
    %shifted = arith.addf %scaled, %c : f32
    linalg.yield %shifted : f32
  } -> tensor<1x2x4x4xf32>
  %sum_init = tensor.empty() : tensor<1x2x4x4xf32>
  %sum = linalg.add ins(%norm, %x : tensor<1x2x4x4xf32>, tensor<1x2x4x4xf32>)
      outs(%sum_init : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  %low = arith.constant dense<0.0> : tensor<1x2x4x4xf32>
  %relu_init = tensor.empty() : tensor<1x2x4x4xf32>
  %relu = linalg.max ins(%sum, %low : tensor<1x2x4x4xf32>, tensor<1x2x4x4xf32>)
      outs(%relu_init : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  %v = arith.constant dense<0.5> : tensor<3x2x1x1xf32>
  %y_empty = tensor.empty() : tensor<1x3x4x4xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%relu, %v : tensor<1x2x4x4xf32>, tensor<3x2x1x1xf32>)
      outs(%y_init : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32> loc("second")
  return %y : tensor<1x3x4x4xf32>
}
