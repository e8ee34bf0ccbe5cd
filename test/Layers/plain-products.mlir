// A product that misses the kernels is named, with its share of the work.

// RUN: quant-opt %s --quant-prepare --quant-fuse -o %t.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,FUSED --implicit-check-not=warning
// RUN: quant-opt %s --quantize=scheme=W8A16 -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="plain loops"
// RUN: quant-opt %t.mlir --quant-lower -o /dev/null 2>&1 | FileCheck %s --check-prefix=SHARES

// Calibration compiles the model, which does not repeat the warnings.
// RUN: %python -c "import sys, numpy as np; r = np.random.default_rng(0); \
// RUN:   shapes = (5, 10), (10, 10), (1, 4, 2, 6, 6), (2, 5), (5, 10), (2, 10), (10, 10), (1, 2, 6), (5, 2, 2); \
// RUN:   np.savez(sys.argv[1], *(r.normal(size=s).astype(t) for s, t in zip(shapes, 'fffddllff')))" %t.npz
// RUN: quant-opt %s --quantize=calibration=%t.npz -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="plain loops"

// Of 2000 multiply-adds, the two layers have 300 and 100.
// CHECK: warning: {{.*}}'volume' fits no kernel, so it runs as plain loops; it has 40.0% of the model's multiply-adds
// CHECK: warning: {{.*}}'double' {{.*}} it has 5.0%
// CHECK: warning: {{.*}}'wide' {{.*}} it has 10.0%
// CHECK: warning: {{.*}}'spelled out' {{.*}} it has 25.0%
// FUSED: warning: {{.*}}'free weight' {{.*}} it has 5.0%
// SHARES: it has 40.0%

#id2 = affine_map<(i, j) -> (i, j)>
#id3 = affine_map<(i, j, k) -> (i, j, k)>
func.func @main(%x: tensor<5x10xf32>, %y: tensor<10x10xf32>, %volume: tensor<1x4x2x6x6xf32>,
                %d: tensor<2x5xf64>, %e: tensor<5x10xf64>, %i: tensor<2x10xi64>,
                %j: tensor<10x10xi64>, %line: tensor<1x2x6xf32>, %free: tensor<5x2x2xf32>)
    -> (tensor<5x6xf32>, tensor<1x1x1x5x5xf32>, tensor<2x10xf64>, tensor<2x10xi64>,
        tensor<5x10xf32>, tensor<1x5x5xf32>, tensor<5xf32>) {
  %w = arith.constant dense<0.5> : tensor<10x6xf32>
  %z0 = arith.constant dense<0.0> : tensor<5x6xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<5x10xf32>, tensor<10x6xf32>)
      outs(%z0 : tensor<5x6xf32>) -> tensor<5x6xf32> loc("linear")

  %cube = tensor.extract_slice %volume[0, 0, 0, 0, 0] [1, 4, 2, 2, 2] [1, 1, 1, 1, 1]
      : tensor<1x4x2x6x6xf32> to tensor<1x4x2x2x2xf32>
  %z1 = arith.constant dense<0.0> : tensor<1x1x1x5x5xf32>
  %1 = linalg.conv_3d_ncdhw_fcdhw ins(%volume, %cube : tensor<1x4x2x6x6xf32>, tensor<1x4x2x2x2xf32>)
      outs(%z1 : tensor<1x1x1x5x5xf32>) -> tensor<1x1x1x5x5xf32> loc("volume")

  %z2 = arith.constant dense<0.0> : tensor<2x10xf64>
  %2 = linalg.matmul ins(%d, %e : tensor<2x5xf64>, tensor<5x10xf64>)
      outs(%z2 : tensor<2x10xf64>) -> tensor<2x10xf64> loc("double")

  %z3 = arith.constant dense<0> : tensor<2x10xi64>
  %3 = linalg.matmul ins(%i, %j : tensor<2x10xi64>, tensor<10x10xi64>)
      outs(%z3 : tensor<2x10xi64>) -> tensor<2x10xi64> loc("wide")

  %empty = tensor.empty() : tensor<5x10x10xf32>
  %terms = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
                                            affine_map<(i, j, k) -> (j, k)>, #id3],
                           iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %y : tensor<5x10xf32>, tensor<10x10xf32>) outs(%empty : tensor<5x10x10xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    linalg.yield %p : f32
  } -> tensor<5x10x10xf32>
  %z4 = arith.constant dense<0.0> : tensor<5x10xf32>
  %4 = linalg.reduce {arith.addf} ins(%terms : tensor<5x10x10xf32>) outs(%z4 : tensor<5x10xf32>)
      dimensions = [2] loc("spelled out")

  %z5 = arith.constant dense<0.0> : tensor<1x5x5xf32>
  %5 = linalg.conv_1d_ncw_fcw ins(%line, %free : tensor<1x2x6xf32>, tensor<5x2x2xf32>)
      outs(%z5 : tensor<1x5x5xf32>) -> tensor<1x5x5xf32> loc("free weight")

  // A sum of squares reads each element once, and is no product of matrices.
  %z6 = arith.constant dense<0.0> : tensor<5xf32>
  %6 = linalg.generic {indexing_maps = [#id2, #id2, affine_map<(i, j) -> (i)>],
                       iterator_types = ["parallel", "reduction"]}
      ins(%x, %x : tensor<5x10xf32>, tensor<5x10xf32>) outs(%z6 : tensor<5xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %c, %p : f32
    linalg.yield %s : f32
  } -> tensor<5xf32>
  return %0, %1, %2, %3, %4, %5, %6 : tensor<5x6xf32>, tensor<1x1x1x5x5xf32>, tensor<2x10xf64>,
      tensor<2x10xi64>, tensor<5x10xf32>, tensor<1x5x5xf32>, tensor<5xf32>
}
