// RUN: quant-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected a size of 16 bytes}}
module attributes {a.b = #qcall.struct<{size = 12 : i32, kernel = array<i32: 3, 3>, scale = 1.0 : f32}>} {}

// -----

// expected-error @+1 {{expected fields of 32 bits, but got 1 : i64}}
module attributes {a.b = #qcall.struct<{inner = #qcall.struct<{wide = 1}>}>} {}

// -----

// expected-error @+1 {{expected rows that 'tensor<4x2xi8>' has}}
module attributes {a.b = #qcall.rows<3, 2 of dense<0> : tensor<4x2xi8>>} {}

// -----

// expected-error @+1 {{a layer cannot be prepared from "text"}}
module attributes {a.b = #qcall.layer<"linear", ["text"]>} {}

// -----

func.func @argument(%x: memref<4xf32>) {
  // expected-error @+1 {{cannot pass 1 : i32}}
  qcall.invoke "f"(%x) [1 : i32, #qcall.buffer<read, f32>] : memref<4xf32>
  return
}

// -----

func.func @count(%x: memref<4xf32>) {
  // expected-error @+1 {{a #qcall.buffer for each}}
  qcall.invoke "f"(%x, %x) [#qcall.buffer<read, f32>] : memref<4xf32>, memref<4xf32>
  return
}

// -----

func.func @element(%x: memref<4xi16>) {
  // expected-error @+1 {{cannot pass 'memref<4xi16>' as 'ui8'}}
  qcall.invoke "f"(%x) [#qcall.buffer<read, ui8>] : memref<4xi16>
  return
}

// -----

func.func @host_buffer_on_device(%x: memref<4xf32>) {
  // expected-error @+1 {{expected a dense buffer on the device}}
  qcall.invoke "f"(%x) [#qcall.buffer<read, f32>] {on_device} : memref<4xf32>
  return
}

// -----

func.func @transfer_within_host(%x: memref<4xf32>) {
  // expected-error @+1 {{expected a dense buffer on the device}}
  qcall.transfer f32 %x to %x : memref<4xf32> to memref<4xf32>
  return
}

// -----

func.func @transfer_shape(%x: memref<4xf32>, %y: memref<5xf32, #qcall.device>) {
  // expected-error @+1 {{expected buffers of one shape}}
  qcall.transfer f32 %x to %y : memref<4xf32> to memref<5xf32, #qcall.device>
  return
}

// -----

func.func @strided_output(%x: memref<4xf32, strided<[2]>>) {
  // expected-error @+1 {{expected a dense buffer on the host}}
  qcall.output 0, %x : memref<4xf32, strided<[2]>>
  return
}

// -----

func.func @launch_of_nothing(%n: index) {
  // expected-error @+1 {{expected a function @missing}}
  qcall.launch @missing() rows %n cost %n
  return
}

// -----

func.func @launch_uses(%n: index, %x: memref<4xf32>) {
  // expected-error @+1 {{expected uses of 1 buffers}}
  qcall.launch @launch_uses(%x) rows %n cost %n {uses = []} : memref<4xf32>
  return
}

// -----

func.func @arena_in_branch(%c: i1, %bytes: i64) {
  scf.if %c {
    // expected-error @+1 {{expected to be outside loops and branches}}
    %arena = qcall.arena %bytes : memref<?xi8>
  }
  return
}

// -----

func.func @slices(%x: memref<4x2xf32>) {
  qcall.slices 4 step 1 {
    // expected-error @+1 {{cannot be cut into slices}}
    qcall.invoke "f"(%x) [#qcall.buffer<read, f32>] : memref<4x2xf32>
  }
  return
}
