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
  EntryPoints.cpp
  Hopper/BytePlan.cpp
  Hopper/PackedPlan.cpp
  Hopper/TensorMap.cpp
  Layer.cpp
  Matmul.cpp
  Moe.cpp
  PackedLinear.cpp
  PackedPrepare.cpp
  Product.cpp
  Services.cpp
)
# The emulator in test/doubles/cuda includes this file for the two lists.
if(QRT_CUDA_LISTS_ONLY)
  return()
endif()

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

qrt_add_runtime(qrt_cuda ${sources} ${objects} Backend.cpp)
target_compile_options(qrt_cuda PRIVATE -O2 -fno-exceptions)
target_link_libraries(qrt_cuda
  PUBLIC CUDA::cudart PRIVATE qrt_common qrt_deploy qrt_device CUDA::cublasLt)
qrt_add_loadable_runtime(qrt_cuda cuda)
qrt_install_runtime(qrt_cuda)
