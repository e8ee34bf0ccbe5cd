# Each runtime compiles its own copy of these, so that its archive stands alone.
add_library(qrt_common INTERFACE)
target_sources(qrt_common INTERFACE
  Buffer.cpp
  CallChecks.cpp
  Checker.cpp
  Context.cpp
  CpuFeatures.cpp
  Encoding.cpp
  LayerChecks.cpp
  MoeChecks.cpp
  PackedChecks.cpp
  Tensor.cpp
  WeightSums.cpp
  Window.cpp)
