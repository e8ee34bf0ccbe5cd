# Each accelerator's runtime compiles its own copy of these.
add_library(qrt_device INTERFACE)
target_sources(qrt_device INTERFACE
  DeviceBuffer.cpp
  DeviceContext.cpp)
