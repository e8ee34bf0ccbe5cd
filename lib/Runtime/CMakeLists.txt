# The runtimes need no LLVM. This directory also builds alone:
#   cmake -S lib/Runtime -B build-runtime [-DQRT_BUILD_TESTS=ON]
cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(qrt LANGUAGES CXX)
  option(QRT_BUILD_TESTS "Build the runtime's tests" OFF)
  set(QRT_STANDALONE ON)
endif()
option(QRT_SANITIZE "Build the runtime and its users with ASan and UBSan" OFF)
option(QRT_BUILD_CUDA "Build qrt_cuda if there is a CUDA toolkit" ON)

find_package(OpenMP REQUIRED COMPONENTS CXX)
get_filename_component(QRT_ROOT "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(QRT_X86 ON)
endif()
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

# qrt_add_runtime(name sources...)
function(qrt_add_runtime name)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  get_filename_component(headers ${folder}/../../include ABSOLUTE)
  add_library(${name} STATIC ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${name} PRIVATE cxx_std_17)
  # Contraction into FMA would make results depend on the instruction set.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-fast-math -Wall -Wextra)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${headers}> PRIVATE ${folder})
endfunction()

# Makes `name`_shared, which is libqrt_`target`.so, from the archive `name`. The
# JIT loads it, so that the tools start on a machine without the vendor's SDK.
function(qrt_add_loadable_runtime name target)
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: qrt_${target}_*; local: *; };")
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${name}_shared MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name}_shared PRIVATE -Wl,--whole-archive ${name} -Wl,--no-whole-archive)
  target_link_options(${name}_shared PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  set_target_properties(${name}_shared PROPERTIES OUTPUT_NAME qrt_${target}
    INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Puts both forms of an accelerator's runtime where the tools look for them.
function(qrt_install_runtime name)
  set_target_properties(${name} ${name}_shared PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  if(QGRAPH_INSTALL)
    install(TARGETS ${name} ${name}_shared DESTINATION lib)
  endif()
endfunction()

add_subdirectory(Common)
add_subdirectory(Deploy)
add_subdirectory(Device)

qrt_add_runtime(qrt_cpu Deploy/KeepOpenMp.cpp)
foreach(part qrt_common qrt_deploy OpenMP::OpenMP_CXX)
  target_link_libraries(qrt_cpu PRIVATE $<BUILD_INTERFACE:${part}>)
endforeach()
# quant-compile hands this archive to any linker, without a C++ library.
set_target_properties(qrt_cpu PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(qrt_cpu PRIVATE -fno-lto -U_GLIBCXX_ASSERTIONS -fno-exceptions)
# Unoptimized kernels are too slow even for debugging a model.
target_compile_options(qrt_cpu PRIVATE -O3)
if(QRT_SANITIZE)
  target_compile_options(qrt_cpu PUBLIC ${sanitizers} -g1)
  target_link_options(qrt_cpu PUBLIC ${sanitizers})
endif()

add_subdirectory(CPU)
add_subdirectory(Ascend)

if(QRT_BUILD_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cublasLt)
    add_subdirectory(CUDA)
  endif()
endif()

add_subdirectory(XPU)

if(QRT_STANDALONE AND QRT_BUILD_TESTS)
  enable_testing()
  add_subdirectory("${QRT_ROOT}/test/unit/Runtime" tests)
  if(QRT_X86)
    add_subdirectory("${QRT_ROOT}/test/doubles/x86" doubles/x86)
  endif()
  add_subdirectory("${QRT_ROOT}/test/conformance" conformance)
  add_subdirectory("${QRT_ROOT}/test/doubles/xpu" doubles/xpu)
  if(QRT_SANITIZE)
    add_subdirectory("${QRT_ROOT}/test/doubles/cuda" emulator)
  endif()
  add_subdirectory("${QRT_ROOT}/test/doubles/ascend" doubles/ascend)
endif()
