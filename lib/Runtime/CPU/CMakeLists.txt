target_sources(qrt_cpu PRIVATE
  Backend.cpp
  Context.cpp
  Convert.cpp
  CpuCount.cpp
  EntryPoints.cpp
  Isa.cpp
  Moe.cpp
  Pool.cpp
  Services.cpp
  Team.cpp
  Transpose.cpp)

# Each folder includes only those above it, Context.h and Operators.h.
add_subdirectory(Kernels)
add_subdirectory(Gemm)
add_subdirectory(Conv)
add_subdirectory(Packed)
add_subdirectory(Attention)
