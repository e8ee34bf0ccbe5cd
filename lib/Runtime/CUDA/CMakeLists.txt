set(QRT_CUDA_ARCHITECTURES 80 89 90 CACHE STRING
    "Compute capabilities that get machine code; the last also gets PTX")
set(QRT_CUDA_FLAGS "" CACHE STRING "More options for nvcc, as a list")

set(kernels
  Hopper/ByteProduct
  Hopper/PackedProduct
  Kernels/Convert
  Kernels/DenseExperts
  Kernels/Finish
  Kernels/Operands
  Kernels/PackedFused
  Kernels/PackedInput
  Kernels/PackedInteger
  Kernels/PackedRepack
  Kernels/PackedUnpack
  Kernels/Routing
  Kernels/Windows
)
set(sources
  Blas.cpp
  Context.cpp
  Dense.cpp
  Elementwise.cpp
  Hopper/BytePlan.cpp
  Hopper/PackedPlan.cpp
  Hopper/TensorMap.cpp
  Layer.cpp
  Matmul.cpp
  Moe.cpp
  PackedLinear.cpp
  PackedPrepare.cpp
  Pool.cpp
  Product.cpp
  Services.cpp
  ../Device/DeviceBuffer.cpp
  ../Device/DeviceContext.cpp
)
# The emulator in test/doubles/cuda includes this file for the two lists.
if(QRT_CUDA_LISTS_ONLY)
  return()
endif()
list(TRANSFORM QRT_COMMON_SOURCES PREPEND ../ OUTPUT_VARIABLE common)

# Contraction into FMA would change the bits of integer layers.
set(flags -std=c++17 -O3 -fmad=false -Xfatbin=-compress-all
    -Xcompiler=-fPIC,-fno-exceptions,-fno-threadsafe-statics
    -I${QRT_ROOT}/include -I${CMAKE_CURRENT_SOURCE_DIR}/.. ${QRT_CUDA_FLAGS})
foreach(architecture IN LISTS QRT_CUDA_ARCHITECTURES)
  list(APPEND Kernels_targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET QRT_CUDA_ARCHITECTURES -1 newest)
list(APPEND Kernels_targets -gencode=arch=compute_${newest},code=compute_${newest})
set(Hopper_targets -gencode=arch=compute_90a,code=sm_90a)

# Enabling the CUDA language would impose it on every project that links this.
set(objects "")
foreach(kernel IN LISTS kernels)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${kernel}.cu)
  cmake_path(GET kernel PARENT_PATH folder)
  cmake_path(GET kernel FILENAME name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} ${flags}
            ${${folder}_targets} -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source} DEPFILE ${object}.d
    COMMENT "Building CUDA object ${kernel}.cu.o" VERBATIM)
  list(APPEND objects ${object})
endforeach()

list(TRANSFORM QRT_DEPLOY_SOURCES PREPEND ../ OUTPUT_VARIABLE deploy)
add_library(qrt_cuda STATIC ${sources} ${common} ${objects} Backend.cpp ${deploy})
set_target_properties(qrt_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(qrt_cuda PRIVATE cxx_std_17)
target_compile_options(qrt_cuda PRIVATE
  -O2 -ffp-contract=off -fno-fast-math -fno-exceptions -Wall -Wextra)
target_include_directories(qrt_cuda PUBLIC ${QRT_ROOT}/include PRIVATE ..)
target_link_libraries(qrt_cuda PUBLIC CUDA::cudart PRIVATE CUDA::cublasLt)

# The JIT loads this, so that the tools start on a machine without CUDA.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: qrt_cuda_*; local: *; };")
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(qrt_cuda_shared MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(qrt_cuda_shared PRIVATE -Wl,--whole-archive qrt_cuda -Wl,--no-whole-archive)
target_link_options(qrt_cuda_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set_target_properties(qrt_cuda qrt_cuda_shared PROPERTIES
  OUTPUT_NAME qrt_cuda INSTALL_RPATH_USE_LINK_PATH ON
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(QGRAPH_INSTALL)
  install(TARGETS qrt_cuda qrt_cuda_shared DESTINATION lib)
endif()
