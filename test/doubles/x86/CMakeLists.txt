# The runtime's tests on the VNNI kernels, compiled for a CPU with AVX2 alone.
find_path(QRT_SIMDE_INCLUDE_DIR simde/x86/avx512/dpwssd.h)
if(NOT QRT_SIMDE_INCLUDE_DIR)
  add_test(NAME vnni-emulated COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: SIMDe is missing or too old")
  set_tests_properties(vnni-emulated PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
  return()
endif()

# The linker takes these objects before their namesakes in qrt_cpu.
get_filename_component(runtime ../../../lib/Runtime ABSOLUTE)
set(kernels ${runtime}/CPU/Kernels/Avx512Vnni.cpp ${runtime}/CPU/Kernels/AvxVnni.cpp)
add_executable(qrt-vnni-tests ${kernels} CpuFeatures.cpp)
# UBSan would take minutes to compile, and sees the same templates in their AVX2 form.
set(options -mavx2 -mfma -mf16c -Wno-psabi -fno-sanitize=undefined
  -include ${CMAKE_CURRENT_SOURCE_DIR}/Intrinsics.h)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${options}")
target_compile_features(qrt-vnni-tests PRIVATE cxx_std_17)
target_compile_options(qrt-vnni-tests PRIVATE -O1 -ffp-contract=off -fno-exceptions)
target_include_directories(qrt-vnni-tests PRIVATE ${runtime})
target_include_directories(qrt-vnni-tests SYSTEM PRIVATE ${QRT_SIMDE_INCLUDE_DIR})
target_link_libraries(qrt-vnni-tests PRIVATE qrt_test_cases)

add_test(NAME vnni-emulated COMMAND qrt-vnni-tests --gtest_brief=1 --gtest_filter=*vnni)
set_tests_properties(vnni-emulated PROPERTIES
  SKIP_REGULAR_EXPRESSION "this CPU supports: portable")
