// RUN: quant-opt %s --qlower-slices | quant-opt | FileCheck %s

#read = #qcall.buffer<read, f32>
#write = #qcall.buffer<write, f32>
!narrow = memref<8x1024xf32>
!wide = memref<8x65536xf32>

// The 2 MiB between the calls would leave the cache, and one sample's part does not.
// CHECK-LABEL: func @sliced
// CHECK-COUNT-2: memref.alloc
// CHECK: %[[Y:.*]] = memref.alloc
// CHECK: qcall.slices 8 step 2 outer(%[[Y]] :
// CHECK-NEXT: qcall.invoke "widen"
// CHECK-NEXT: qcall.invoke "narrow"
// CHECK-NEXT: {{^ *[}]}}
func.func @sliced() {
  %x = memref.alloc() : !narrow
  %wide = memref.alloc() : !wide
  %y = memref.alloc() : !narrow
  qcall.invoke "widen"(%x, %wide) [#read, #write] {independent_axes = 1} : !narrow, !wide
  qcall.invoke "narrow"(%wide, %y) [#read, #write] {independent_axes = 1} : !wide, !narrow
  qcall.output 0, %y : !narrow
  return
}

// CHECK-LABEL: func @reads_all
// CHECK-NOT: qcall.slices
func.func @reads_all() {
  %x = memref.alloc() : !narrow
  %wide = memref.alloc() : !wide
  qcall.invoke "widen"(%x, %wide) [#read, #write] {independent_axes = 1} : !narrow, !wide
  qcall.invoke "mix"(%wide, %x) [#qcall.buffer<read_all, f32>, #write] {independent_axes = 1} : !wide, !narrow
  return
}
