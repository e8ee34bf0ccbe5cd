// Functions that return their arguments, so that tests see what was read.

func.func @matrix(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  return %x : tensor<2x3xf32>
}

func.func @dynamic(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  return %x : tensor<?x?xf32>
}

func.func @cube(%x: tensor<1x?x?xf32>) -> tensor<1x?x?xf32> {
  return %x : tensor<1x?x?xf32>
}

func.func @scalar(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}

func.func @named(%ids: tensor<1x2xi32> {qgraph.name = "ids"},
                 %mask: tensor<1x2xi64> {qgraph.name = "mask"})
    -> (tensor<1x2xi32> {qgraph.name = "first"}, tensor<1x2xi64>) {
  return %ids, %mask : tensor<1x2xi32>, tensor<1x2xi64>
}
