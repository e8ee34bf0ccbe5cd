qgraph_add_library(QGraphExecution USES_IR SOURCES
  CpuDevice.cpp
  CudaDevice.cpp
  DeviceFiles.cpp
  Entry.cpp
  Executable.cpp
  GpuCode.cpp
  HalfHelpers.cpp
  HostMath.cpp
  Jit.cpp
  LowerToLlvm.cpp
  MachineCode.cpp
  Profile.cpp
  LINK QGraphTargets qrt_cpu)

# The JIT asks a context to tell it of each layer that has been repacked.
set_property(SOURCE Executable.cpp PROPERTY INCLUDE_DIRECTORIES
  ${PROJECT_SOURCE_DIR}/lib/Runtime)
