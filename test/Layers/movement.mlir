// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor
// RUN: %python %integration/support/upstream.py %s %t

!image = tensor<1x4x2x3xf32>
#all = affine_map<(b, c, y, x) -> (b, c, y, x)>

// CHECK: pixel_shuffle_0 pixel_shuffle tensor<1x4x2x3xf32> -> tensor<1x1x4x6xf32>
func.func @pixel_shuffle(%x: !image) -> tensor<1x1x4x6xf32> {
  %0 = tensor.expand_shape %x [[0], [1, 2, 3], [4], [5]] output_shape [1, 1, 2, 2, 2, 3]
      : !image into tensor<1x1x2x2x2x3xf32>
  %1 = tosa.transpose %0 {perms = array<i32: 0, 1, 4, 2, 5, 3>}
      : (tensor<1x1x2x2x2x3xf32>) -> tensor<1x1x2x2x3x2xf32>
  %2 = tensor.collapse_shape %1 [[0], [1], [2, 3], [4, 5]]
      : tensor<1x1x2x2x3x2xf32> into tensor<1x1x4x6xf32>
  return %2 : tensor<1x1x4x6xf32>
}

// CHECK: transpose_0 transpose tensor<1x4x2x3xf32> -> tensor<1x1x4x6xf32>
func.func @phases_swapped(%x: !image) -> tensor<1x1x4x6xf32> {
  %0 = tensor.expand_shape %x [[0], [1, 2, 3], [4], [5]] output_shape [1, 1, 2, 2, 2, 3]
      : !image into tensor<1x1x2x2x2x3xf32>
  %1 = tosa.transpose %0 {perms = array<i32: 0, 1, 4, 3, 5, 2>}
      : (tensor<1x1x2x2x2x3xf32>) -> tensor<1x1x2x2x3x2xf32>
  %2 = tensor.collapse_shape %1 [[0], [1], [2, 3], [4, 5]]
      : tensor<1x1x2x2x3x2xf32> into tensor<1x1x4x6xf32>
  return %2 : tensor<1x1x4x6xf32>
}

// CHECK: concat_0 concat tensor<2xf32>, tensor<3xf32> -> tensor<5xf32>
func.func @concat_by_insertion(%a: tensor<2xf32>, %b: tensor<3xf32>) -> tensor<5xf32> {
  %0 = tensor.empty() : tensor<5xf32>
  %1 = tensor.insert_slice %a into %0[0] [2] [1] : tensor<2xf32> into tensor<5xf32>
  %2 = tensor.insert_slice %b into %1[2] [3] [1] : tensor<3xf32> into tensor<5xf32>
  return %2 : tensor<5xf32>
}

// CHECK: concat_1 concat tensor<2xf32>, tensor<3xf32> -> tensor<5xf32>
func.func @concat_by_branch(%a: tensor<2xf32>, %b: tensor<3xf32>) -> tensor<5xf32> {
  %two = arith.constant 2 : index
  %0 = tensor.empty() : tensor<5xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%0 : tensor<5xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %first = arith.cmpi ult, %i, %two : index
    %y = scf.if %first -> f32 {
      %element = tensor.extract %a[%i] : tensor<2xf32>
      scf.yield %element : f32
    } else {
      %j = arith.subi %i, %two : index
      %element = tensor.extract %b[%j] : tensor<3xf32>
      scf.yield %element : f32
    }
    linalg.yield %y : f32
  } -> tensor<5xf32>
  return %1 : tensor<5xf32>
}

// CHECK: upsample_nearest2d_0 upsample_nearest2d {{.*}}
// CHECK: gather_0 gather {{.*}}
func.func @index_tensors(%x: !image) -> (tensor<1x4x3x3xf32>, tensor<1x4x3x3xf32>) {
  %c0 = arith.constant 0 : index
  %channels = arith.constant dense<[0, 1, 2, 3]> : tensor<4xi32>
  %repeated = arith.constant dense<[0, 0, 1]> : tensor<3xi32>
  %reflected = arith.constant dense<[1, 0, 1]> : tensor<3xi32>
  %0 = func.call @pick(%x, %channels, %repeated)
      : (!image, tensor<4xi32>, tensor<3xi32>) -> tensor<1x4x3x3xf32>
  %1 = func.call @pick(%x, %channels, %reflected)
      : (!image, tensor<4xi32>, tensor<3xi32>) -> tensor<1x4x3x3xf32>
  return %0, %1 : tensor<1x4x3x3xf32>, tensor<1x4x3x3xf32>
}

func.func private @pick(%x: !image, %channels: tensor<4xi32>, %rows: tensor<3xi32>)
    -> tensor<1x4x3x3xf32> {
  %init = tensor.empty() : tensor<1x4x3x3xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, c, y, x) -> (c)>, affine_map<(b, c, y, x) -> (y)>, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%channels, %rows : tensor<4xi32>, tensor<3xi32>) outs(%init : tensor<1x4x3x3xf32>) {
  ^bb0(%channel: i32, %row: i32, %out: f32):
    %b = linalg.index 0 : index
    %c = arith.index_cast %channel : i32 to index
    %y = arith.index_cast %row : i32 to index
    %column = linalg.index 3 : index
    %element = tensor.extract %x[%b, %c, %y, %column] : !image
    linalg.yield %element : f32
  } -> tensor<1x4x3x3xf32>
  return %0 : tensor<1x4x3x3xf32>
}

// CHECK: upsample_nearest2d_1 upsample_nearest2d tensor<1x2x2x3xf32> -> tensor<1x3x3x3xf32>
func.func @flat_gather(%x: tensor<1x2x2x3xf32>) -> tensor<1x3x3x3xf32> {
  %pixels = arith.constant dense<[[0, 0, 1, 0, 0, 1, 2, 2, 3]]> : tensor<1x9xi32>
  %0 = tensor.collapse_shape %x [[0], [1, 2], [3]] : tensor<1x2x2x3xf32> into tensor<1x4x3xf32>
  %1 = tosa.gather %0, %pixels : (tensor<1x4x3xf32>, tensor<1x9xi32>) -> tensor<1x9x3xf32>
  %2 = tensor.expand_shape %1 [[0], [1, 2], [3]] output_shape [1, 3, 3, 3]
      : tensor<1x9x3xf32> into tensor<1x3x3x3xf32>
  return %2 : tensor<1x3x3x3xf32>
}

// CHECK: upsample_bilinear2d_0 upsample_bilinear2d {{.*}}
func.func @bilinear(%x: tensor<1x2x2x3xf32>) -> tensor<1x4x4x3xf32> {
  %scale = tosa.const_shape {values = dense<[4, 2, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<-1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR}
      : (tensor<1x2x2x3xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4x4x3xf32>
  return %y : tensor<1x4x4x3xf32>
}

// CHECK: embedding_0 embedding tensor<1x3x2xf32> -> tensor<1x5x2xf32>
func.func @embedding(%ids: tensor<1x5xi32>) -> tensor<1x5x2xf32> {
  %table = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]]> : tensor<1x3x2xf32>
  %0 = tosa.gather %table, %ids : (tensor<1x3x2xf32>, tensor<1x5xi32>) -> tensor<1x5x2xf32>
  return %0 : tensor<1x5x2xf32>
}

// CHECK: avg_pool2d_0 avg_pool2d tensor<1x4x2x3xf32> -> tensor<1x4x1x1xf32>
func.func @sum_by_axis(%x: !image) -> tensor<1x4x1x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 2 : i32} : (!image) -> tensor<1x4x1x3xf32>
  %1 = tosa.reduce_sum %0 {axis = 3 : i32} : (tensor<1x4x1x3xf32>) -> tensor<1x4x1x1xf32>
  return %1 : tensor<1x4x1x1xf32>
}

// CHECK: upsample_nearest2d_2 upsample_nearest2d {{.*}}
func.func @by_indexing_map(%x: !image) -> tensor<1x4x4x6xf32> {
  %init = tensor.empty() : tensor<1x4x4x6xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, c, y, x) -> (b, c, y floordiv 2, x floordiv 2)>, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x : !image) outs(%init : tensor<1x4x4x6xf32>) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  } -> tensor<1x4x4x6xf32>
  return %0 : tensor<1x4x4x6xf32>
}
