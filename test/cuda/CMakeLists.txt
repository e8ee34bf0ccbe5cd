# These need neither MLIR nor GoogleTest. `tools/dev gpu-check` builds this
# directory alone.
cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(qrt-cuda-check LANGUAGES C CXX)
  add_subdirectory(../../lib/Runtime runtime)
  if(NOT TARGET qrt_cuda)
    message(FATAL_ERROR "Found no CUDA toolkit; set CUDAToolkit_ROOT")
  endif()
  enable_testing()
  add_subdirectory(../conformance conformance)
endif()
find_package(CUDAToolkit REQUIRED QUIET)

add_executable(qrt-cuda-check
  ContextChecks.cpp
  DenseChecks.cpp
  Harness.cpp
  Main.cpp
  MoeChecks.cpp
  PackedChecks.cpp
)
target_link_libraries(qrt-cuda-check PRIVATE qrt_test_caller qrt_cuda qrt_cpu)

add_executable(qrt-cuda-bench Bench.cpp Stopwatch.cpp)
target_link_libraries(qrt-cuda-bench PRIVATE qrt_cuda CUDA::cublas)

foreach(program qrt-cuda-check qrt-cuda-bench)
  target_compile_features(${program} PRIVATE cxx_std_17)
  target_include_directories(${program} PRIVATE ../../lib/Runtime)
  target_compile_options(${program} PRIVATE -O1 -ffp-contract=off)
endforeach()

add_test(NAME cuda-kernels COMMAND qrt-cuda-check)
set_tests_properties(cuda-kernels PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME cuda-without-device COMMAND qrt-cuda-check --without-device)
set_tests_properties(cuda-without-device PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)

qrt_add_conformance(cuda Cuda.cpp qrt_cuda)
add_test(NAME conformance-cuda COMMAND qrt-conformance-cuda)
set_tests_properties(conformance-cuda PROPERTIES SKIP_RETURN_CODE 77)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(programs qrt-cuda-check qrt-cuda-bench qrt-conformance-cuda)
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${programs} DESTINATION . COMPONENT gpu-kit)
  install(PROGRAMS check-machine-code run-checks DESTINATION . COMPONENT gpu-kit)
endif()
