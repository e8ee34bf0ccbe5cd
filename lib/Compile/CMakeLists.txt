qgraph_add_library(QGraphCompile USES_IR SOURCES
  Compile.cpp
  Cpu.cpp
  Embedded.cpp
  Header.cpp
  Interface.cpp
  Linker.cpp
  Names.cpp
  Variants.cpp
  WeightsImage.cpp
  LINK QGraphExecution QGraphSupport $<BUILD_INTERFACE:qrt_xxhash>)

# OBJECT_DEPENDS cannot name a target, so a stamp follows the archive.
add_custom_command(OUTPUT runtime.stamp
  COMMAND ${CMAKE_COMMAND} -E touch runtime.stamp
  DEPENDS qrt_cpu)
target_sources(QGraphCompile PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/runtime.stamp)
set_property(SOURCE Embedded.cpp PROPERTY OBJECT_DEPENDS
  ${CMAKE_CURRENT_BINARY_DIR}/runtime.stamp
  ${CMAKE_CURRENT_SOURCE_DIR}/Model.h.in
  ${CMAKE_CURRENT_SOURCE_DIR}/Function.h.in
  ${CMAKE_CURRENT_SOURCE_DIR}/Stream.h.in
  ${PROJECT_SOURCE_DIR}/include/qrt/dltensor.h)
set_property(SOURCE Embedded.cpp PROPERTY COMPILE_DEFINITIONS
  QGRAPH_RUNTIME_ARCHIVE="$<TARGET_FILE:qrt_cpu>"
  QGRAPH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_property(SOURCE Embedded.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)
