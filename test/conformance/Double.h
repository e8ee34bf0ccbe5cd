//===- Double.h - How the suite controls a double of an SDK -----*- C++ -*-===//
//
// These are null unless the program links a double that defines them.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_TEST_CONFORMANCE_DOUBLE_H
#define QRT_TEST_CONFORMANCE_DOUBLE_H

#include <cstdint>

extern "C" {

/// Makes the `count`-th vendor call from now fail; 0 makes none fail.
__attribute__((weak)) void qrt_double_fail_call(int64_t count);
/// Null until that call has failed. Then the text, such as the vendor's code,
/// that the runtime's message must contain; empty for a call that releases
/// something, whose failure nobody can report.
__attribute__((weak)) const char *qrt_double_failure();
/// The allocations and handles that have not been released.
__attribute__((weak)) int64_t qrt_double_live_objects();
}

#endif // QRT_TEST_CONFORMANCE_DOUBLE_H
