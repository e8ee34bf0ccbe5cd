//===- Context.cpp - State that every runtime has -------------------------===//

#include "Common/Context.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>

qrt_status qrt_context::fail(qrt_status status, const char *format, ...) {
  // An argument may be the previous message.
  char message[sizeof(error)];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  std::strcpy(error, message);
  return status;
}

qrt_status qrt_context::refuse(qrt_status status, const char *format, ...) {
  char reason[sizeof(error)];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(reason, sizeof(reason), format, arguments);
  va_end(arguments);
  return fail(status, "%s: %s", call, reason);
}

qrt_status qrt::checkContext(qrt_context *context, const RuntimeId &runtime) {
  if (!context)
    return QRT_INVALID_ARGUMENT;
  if (context->runtime == runtime)
    return QRT_OK;
  return context->fail(QRT_INVALID_ARGUMENT,
                       "expected a context from %s_context_create of ABI "
                       "version %d, but got one of another runtime",
                       runtime.name, runtime.abiVersion);
}
