target_sources(qrt_cpu PRIVATE Portable.cpp)

# Only these files may use instructions that the CPU might lack.
function(qrt_add_kernels source)
  target_sources(qrt_cpu PRIVATE ${source})
  # Clang aligns spilled vectors only if it has a frame pointer. One that crosses
  # a page, as the stack's random start may cause, slows a kernel by a third.
  set_source_files_properties(${source} TARGET_DIRECTORY qrt_cpu PROPERTIES
    COMPILE_OPTIONS "${ARGN};-fno-omit-frame-pointer;-mno-omit-leaf-frame-pointer")
endfunction()

if(QRT_X86)
  target_compile_definitions(qrt_cpu PRIVATE QRT_X86_KERNELS)
  qrt_add_kernels(Avx2.cpp -mavx2 -mfma -mf16c)
  qrt_add_kernels(AvxVnni.cpp -mavx2 -mfma -mf16c -mavxvnni)
  qrt_add_kernels(Avx512Vnni.cpp
    -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
    # GCC 12 warns about its own intrinsics.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
  )
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_compile_definitions(qrt_cpu PRIVATE QRT_ARM_KERNELS)
  qrt_add_kernels(NeonDot.cpp -march=armv8.2-a+dotprod)
  qrt_add_kernels(NeonI8mm.cpp -march=armv8.2-a+dotprod+i8mm)
endif()
