qgraph_add_library(QGraphExecution USES_IR SOURCES
  CpuDevice.cpp
  DeviceFiles.cpp
  Entry.cpp
  Executable.cpp
  GpuCode.cpp
  GpuDevice.cpp
  HalfHelpers.cpp
  HostMath.cpp
  Jit.cpp
  LowerToLlvm.cpp
  MachineCode.cpp
  Profile.cpp
  RuntimeContext.cpp
  LINK QGraphTargets qrt_cpu)

# The JIT offers a model every function that qrt/cpu.h declares.
set(header ${PROJECT_SOURCE_DIR}/include/qrt/cpu.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} declarations)
string(REGEX MATCHALL "qrt_cpu_[a-z0-9_]+\\(" functions "${declarations}")
list(TRANSFORM functions REPLACE "(.+)\\(" "QRT_FUNCTION(\\1)\n")
list(REMOVE_DUPLICATES functions)
string(CONCAT functions ${functions})
file(CONFIGURE OUTPUT CpuFunctions.inc CONTENT "${functions}")
target_include_directories(QGraphExecution PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
