// RUN: quant-opt %s --qlower-check-target="target=xpu fallback=cpu" --verify-diagnostics --qlower-place=target=xpu -o %t.1
// RUN: quant-opt %t.1 --qlower-invoke --qlower-entry-points=target=xpu --qlower-bufferize --qlower-erase-downloads -o %t.2
// RUN: FileCheck %s --check-prefix=PLACED < %t.1
// RUN: FileCheck %s --implicit-check-not=qcall.transfer < %t.2
// RUN: quant-opt %s --qlower-to-linalg | FileCheck %s --check-prefix=LINALG --implicit-check-not=qkernel

#symmetric = #qkernel.encoding<scale = 0.5 : f32>
#affine = #qkernel.encoding<scale = 0.5 : f32, zero_point = 3>

// PLACED: "first" {{.*}} qcall.on_device
// PLACED: "second" {{.*}} qcall.on_device
// PLACED-NOT: qcall.on_device

// What passes between two layers on the device stays there.
// CHECK: qcall.transfer i8 {{.*}} : memref<1x2xi8> to memref<1x2xi8, #qcall.device>
// CHECK-COUNT-2: qcall.invoke "linear"{{.*}} on_device}
// CHECK: qcall.transfer i8 {{.*}} : memref<1x2xi8, #qcall.device> to memref<1x2xi8>
// CHECK: qcall.invoke "linear"

// LINALG-COUNT-3: linalg.matmul
func.func @main(%x: tensor<1x2xi8>) -> tensor<1x2xf32> {
  %w = arith.constant dense<1> : tensor<2x2xi8>
  %s = arith.constant dense<0.5> : tensor<2xf32>
  %a = qkernel.linear "first" %x, %w scales %s {input_encoding = #symmetric, output_encoding = #symmetric}
      : (tensor<1x2xi8>, tensor<2x2xi8>, tensor<2xf32>) -> tensor<1x2xi8>
  %b = qkernel.linear "second" %a, %w scales %s {input_encoding = #symmetric, output_encoding = #symmetric}
      : (tensor<1x2xi8>, tensor<2x2xi8>, tensor<2xf32>) -> tensor<1x2xi8>
  // expected-remark @+1 {{'third' runs on the host, not on 'xpu'}}
  %c = qkernel.linear "third" %b, %w scales %s {input_encoding = #affine}
      : (tensor<1x2xi8>, tensor<2x2xi8>, tensor<2xf32>) -> tensor<1x2xf32>
  return %c : tensor<1x2xf32>
}
