# One suite for every runtime; see docs/internals/conformance.md. It needs neither MLIR
# nor GoogleTest. `tools/dev device-check` builds this directory alone.
cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(qrt-conformance LANGUAGES CXX)
  set(QRT_BUILD_CUDA OFF CACHE BOOL "")
  add_subdirectory(../../lib/Runtime runtime)
endif()

add_library(qrt_test_caller STATIC EXCLUDE_FROM_ALL
  Caller.cpp
  ../unit/Runtime/PackedReference.cpp
  ../unit/Runtime/Random.cpp
  ../unit/Runtime/Reference.cpp
)
target_compile_features(qrt_test_caller PUBLIC cxx_std_17)
# The reference rounds after every float operation.
target_compile_options(qrt_test_caller PRIVATE -O1 PUBLIC -ffp-contract=off)
target_include_directories(qrt_test_caller PUBLIC . ../unit/Runtime ../../include)

add_library(qrt_conformance OBJECT EXCLUDE_FROM_ALL Main.cpp Results.cpp Session.cpp)
target_compile_options(qrt_conformance PRIVATE -O0)
target_link_libraries(qrt_conformance PUBLIC qrt_test_caller)

# Builds qrt-conformance-NAME from `description`, a file of this directory that
# defines describeTarget, and the libraries that follow.
function(qrt_add_conformance name description)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_executable(qrt-conformance-${name} ${folder}/${description})
  target_include_directories(qrt-conformance-${name} PRIVATE ${folder}/../../lib/Runtime)
  target_link_libraries(qrt-conformance-${name} PRIVATE
    qrt_conformance qrt_test_caller ${ARGN} qrt_cpu)
endfunction()

# Also makes it a test, in the build of the runtimes alone. The compiler's build
# only needs its compile commands, for clang-tidy.
function(qrt_test_conformance name description)
  qrt_add_conformance(${ARGV})
  if(QRT_STANDALONE)
    add_test(NAME conformance-${name} COMMAND qrt-conformance-${name})
  else()
    set_property(TARGET qrt-conformance-${name} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

qrt_test_conformance(cpu Cpu.cpp)

# On real hardware.
qrt_add_conformance(ascend Ascend.cpp qrt_ascend)
set_property(TARGET qrt-conformance-ascend PROPERTY EXCLUDE_FROM_ALL ON)
if(TARGET qrt_xpu)
  qrt_add_conformance(xpu Xpu.cpp qrt_xpu)
endif()
