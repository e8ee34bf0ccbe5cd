// RUN: quant-opt %s --qlower-plan-buffers --qlower-heap | FileCheck %s

#read = #qcall.buffer<read, f32>
#write = #qcall.buffer<write, f32>
!row = memref<2x8xf32>

// The third buffer takes the place of the first.
// CHECK-LABEL: func @chain
// CHECK: %[[ARENA:.*]] = qcall.arena %c128_i64
// CHECK: %[[FIRST:.*]] = memref.view %[[ARENA]][%c0]
// CHECK: %[[SECOND:.*]] = memref.view %[[ARENA]][%c64]
// CHECK: qcall.invoke "f"(%[[SECOND]], %[[FIRST]])
func.func @chain() {
  %a = memref.alloc() : !row
  %b = memref.alloc() : !row
  %c = memref.alloc() : !row
  qcall.invoke "f"(%a, %b) [#read, #write] : !row, !row
  qcall.invoke "f"(%b, %c) [#read, #write] : !row, !row
  return
}

// Later slices still read an outer buffer, so nothing may take its place.
// CHECK-LABEL: func @slices
// CHECK: qcall.arena %c192_i64
func.func @slices() {
  %a = memref.alloc() : !row
  %b = memref.alloc() : !row
  %c = memref.alloc() : !row
  qcall.slices 2 step 1 outer(%a : !row) {
    qcall.invoke "f"(%a, %b) [#read, #write] {independent_axes = 1} : !row, !row
    qcall.invoke "f"(%b, %c) [#read, #write] {independent_axes = 1} : !row, !row
  }
  return
}

// CHECK-LABEL: func @sized_by_data
// CHECK: cf.assert {{.*}} "a tensor's size is negative or too large"
// CHECK: %[[Y:.*]] = memref.alloc
// CHECK: qcall.output 0, %[[Y]] {copy}
// CHECK: memref.dealloc %[[Y]]
func.func @sized_by_data(%size: memref<index>) {
  %n = memref.load %size[] : memref<index>
  %y = memref.alloc(%n) : memref<?xf32>
  qcall.output 0, %y : memref<?xf32>
  return
}
