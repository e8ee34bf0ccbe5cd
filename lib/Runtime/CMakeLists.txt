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

# Each runtime holds its own copy of these, so that its archive stands alone.
set(QRT_COMMON_SOURCES
  Common/Buffer.cpp
  Common/CallChecks.cpp
  Common/Checker.cpp
  Common/Context.cpp
  Common/Encoding.cpp
  Common/LayerChecks.cpp
  Common/MoeChecks.cpp
  Common/PackedChecks.cpp
  Common/Tensor.cpp
  Common/Window.cpp
)

set(QRT_DEPLOY_SOURCES
  Deploy/Checksum.cpp
  Deploy/CpuFeatures.cpp
  Deploy/Description.cpp
  Deploy/DlPack.cpp
  Deploy/Instance.cpp
  Deploy/Model.cpp
  Deploy/WeightsFile.cpp
)

add_library(qrt_cpu STATIC
  ${QRT_COMMON_SOURCES}
  ${QRT_DEPLOY_SOURCES}
  CPU/Backend.cpp
  CPU/Context.cpp
  CPU/Conv2d.cpp
  CPU/Convert.cpp
  CPU/CpuCount.cpp
  CPU/DirectMatmul.cpp
  CPU/GemmBlocks.cpp
  CPU/GemmStreams.cpp
  CPU/GemmThreads.cpp
  CPU/Isa.cpp
  CPU/Kernels/Portable.cpp
  CPU/Layer.cpp
  CPU/Linear.cpp
  CPU/Matmul.cpp
  CPU/Moe.cpp
  CPU/PackedGemm.cpp
  CPU/PackedLayer.cpp
  CPU/PackedRepack.cpp
  CPU/PackedRows.cpp
  CPU/Packing.cpp
  CPU/Pool.cpp
  CPU/RightOperand.cpp
  CPU/Services.cpp
  CPU/Sliding.cpp
  CPU/Stager.cpp
  CPU/Taming.cpp
  CPU/Team.cpp
  CPU/Winograd.cpp
  Deploy/KeepOpenMp.cpp
)
# quant-compile hands this archive to any linker, without a C++ library.
set_target_properties(qrt_cpu PROPERTIES
  POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(qrt_cpu PRIVATE -fno-lto -U_GLIBCXX_ASSERTIONS)
target_compile_features(qrt_cpu PRIVATE cxx_std_17)
target_include_directories(qrt_cpu
  PUBLIC "$<BUILD_INTERFACE:${QRT_ROOT}/include>"
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}"
)
target_link_libraries(qrt_cpu PRIVATE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)
# Unoptimized kernels are too slow even for debugging a model. Contraction into
# FMA would make results depend on the instruction set.
target_compile_options(qrt_cpu PRIVATE
  -O3 -ffp-contract=off -fno-fast-math -fno-exceptions -Wall -Wextra
)

# Only these files may use instructions that the CPU might lack.
function(qrt_add_kernels source)
  target_sources(qrt_cpu PRIVATE ${source})
  # Clang aligns spilled vectors only if it has a frame pointer. One that crosses
  # a page, as the stack's random start may cause, slows a kernel by a third.
  set_source_files_properties(${source} PROPERTIES
    COMPILE_OPTIONS "${ARGN};-fno-omit-frame-pointer;-mno-omit-leaf-frame-pointer")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(x86 ON)
  target_compile_definitions(qrt_cpu PRIVATE QRT_X86_KERNELS)
  qrt_add_kernels(CPU/Kernels/Avx2.cpp -mavx2 -mfma -mf16c)
  qrt_add_kernels(CPU/Kernels/AvxVnni.cpp -mavx2 -mfma -mf16c -mavxvnni)
  qrt_add_kernels(CPU/Kernels/Avx512Vnni.cpp
    -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
    # GCC 12 warns about its own intrinsics.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
  )
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_compile_definitions(qrt_cpu PRIVATE QRT_ARM_KERNELS)
  qrt_add_kernels(CPU/Kernels/NeonDot.cpp -march=armv8.2-a+dotprod)
  qrt_add_kernels(CPU/Kernels/NeonI8mm.cpp -march=armv8.2-a+dotprod+i8mm)
endif()

if(QRT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(qrt_cpu PUBLIC ${sanitizers} -g1)
  target_link_options(qrt_cpu PUBLIC ${sanitizers})
endif()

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
  if(x86)
    add_subdirectory("${QRT_ROOT}/test/doubles/x86" doubles/x86)
  endif()
  add_subdirectory("${QRT_ROOT}/test/conformance" conformance)
  add_subdirectory("${QRT_ROOT}/test/doubles/xpu" doubles/xpu)
  if(QRT_SANITIZE)
    add_subdirectory("${QRT_ROOT}/test/doubles/cuda" emulator)
  endif()
  add_subdirectory("${QRT_ROOT}/test/doubles/ascend" doubles/ascend)
endif()
