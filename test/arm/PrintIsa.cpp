//===- PrintIsa.cpp - Prints a new context's instruction set or error -----===//

#include "qrt/cpu.h"

#include <cstdio>

int main() {
  qrt_context *context;
  qrt_status status = qrt_cpu_context_create(nullptr, &context);
  std::puts(status == QRT_OK ? qrt_cpu_context_isa(context)
                             : qrt_cpu_context_error(context));
  qrt_cpu_context_destroy(context);
  return status != QRT_OK;
}
