# The CUDA runtime on an emulated GPU; see docs/internals/cuda-testing.md. It needs no
# toolkit, but it does need AddressSanitizer.
get_filename_component(root ../../.. ABSOLUTE)
set(runtime ${root}/lib/Runtime)
set(double_sources Barriers.cpp BlasLt.cpp Copies.cpp DriverApi.cpp Fiber.cpp Grid.cpp
  Instructions.cpp Machine.cpp PhaseBarrier.cpp RuntimeApi.cpp Warpgroups.cpp)
set(test_sources tests/DoubleTest.cpp tests/EmulatorTest.cpp tests/FailureTest.cpp
  tests/HopperTest.cpp)
set_source_files_properties(tests/HopperTest.cpp PROPERTIES COMPILE_DEFINITIONS QRT_EMULATED_SM90A)
find_package(GTest REQUIRED)

add_library(qrt_emulator_headers INTERFACE)
target_compile_features(qrt_emulator_headers INTERFACE cxx_std_17)
target_compile_options(qrt_emulator_headers INTERFACE -ffp-contract=off -fno-strict-aliasing)
target_compile_definitions(qrt_emulator_headers INTERFACE
  QRT_CUDA_INTRINSICS="HostIntrinsics.h")
target_include_directories(qrt_emulator_headers INTERFACE . include ${root}/include ${runtime})
set(harness_folders ${root}/test/cuda ${root}/test/conformance ${root}/test/unit/Runtime)

if(NOT QRT_SANITIZE)
  # This target only gives clang-tidy its commands.
  add_library(qrt_emulator_lint OBJECT EXCLUDE_FROM_ALL
    ${double_sources} ${test_sources} tests/Golden.cpp ${root}/test/conformance/Cuda.cpp)
  target_include_directories(qrt_emulator_lint PRIVATE ${harness_folders})
  target_link_libraries(qrt_emulator_lint PRIVATE qrt_emulator_headers GTest::gtest)
  return()
endif()

# Only targets that link qrt_cpu directly are instrumented. The double makes its
# own checks, and the harness is not under test.
add_library(qrt_emulator STATIC ${double_sources})
target_compile_options(qrt_emulator PRIVATE -O2 -g1 -fno-omit-frame-pointer -Wall -Wextra)
target_link_libraries(qrt_emulator PUBLIC qrt_emulator_headers)

# qrt_cpu supplies the sources that all runtimes have in common.
set(QRT_CUDA_LISTS_ONLY ON)
include(${runtime}/CUDA/CMakeLists.txt)
list(TRANSFORM kernels REPLACE ".+" "${runtime}/CUDA/\\0.cu")
list(TRANSFORM sources PREPEND ${runtime}/CUDA/)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
set(hopper_kernels ${kernels})
list(FILTER hopper_kernels INCLUDE REGEX "/Hopper/[^/]+$")
set_source_files_properties(${hopper_kernels} PROPERTIES COMPILE_DEFINITIONS QRT_EMULATED_SM90A)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
add_library(qrt_cuda_emulated STATIC ${kernels} ${sources})
target_compile_options(qrt_cuda_emulated PRIVATE -O1 -fno-exceptions)
target_link_libraries(qrt_cuda_emulated PUBLIC qrt_emulator PRIVATE qrt_device qrt_cpu)

add_library(qrt_emulated_harness STATIC ${root}/test/cuda/Harness.cpp)
target_compile_options(qrt_emulated_harness PRIVATE -O1 INTERFACE -O0)
target_include_directories(qrt_emulated_harness PUBLIC ${harness_folders})
target_link_libraries(qrt_emulated_harness PUBLIC qrt_test_caller qrt_cuda_emulated)

file(GLOB checks CONFIGURE_DEPENDS ${root}/test/cuda/*Checks.cpp)
add_executable(qrt-emulated-check ${checks} ${root}/test/cuda/Main.cpp)
target_link_libraries(qrt-emulated-check PRIVATE qrt_emulated_harness)
# sm_90 has warpgroups and overlaps kernels. sm_89 takes the other paths, with
# the least shared memory.
add_test(NAME cuda-emulated-sm90 COMMAND qrt-emulated-check --quick)
add_test(NAME cuda-emulated-sm89 COMMAND qrt-emulated-check --quick)
set_tests_properties(cuda-emulated-sm89 PROPERTIES ENVIRONMENT QRT_EMULATED_DEVICE=89)

qrt_add_conformance(cuda-emulated Cuda.cpp qrt_cuda_emulated)
add_test(NAME conformance-cuda-emulated COMMAND qrt-conformance-cuda-emulated)

add_executable(qrt-emulator-tests ${test_sources})
target_link_libraries(qrt-emulator-tests PRIVATE qrt_emulated_harness qrt_cpu GTest::gtest_main)
target_link_options(qrt-emulator-tests PRIVATE LINKER:--wrap=malloc,--wrap=posix_memalign)
# Tests that expect a report would spend most of their time on its symbols.
add_test(NAME cuda-emulator COMMAND qrt-emulator-tests --gtest_filter=-Failure*)
set_tests_properties(cuda-emulator PROPERTIES ENVIRONMENT ASAN_OPTIONS=symbolize=0)
add_test(NAME cuda-emulated-failures COMMAND qrt-emulator-tests --gtest_filter=Failure*)

add_executable(qrt-emulated-golden tests/Golden.cpp)
target_link_libraries(qrt-emulated-golden PRIVATE qrt_emulated_harness)
find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME cuda-emulated-golden COMMAND Python3::Interpreter
    ${CMAKE_CURRENT_SOURCE_DIR}/tests/golden.py $<TARGET_FILE:qrt-emulated-golden>)
  set_tests_properties(cuda-emulated-golden PROPERTIES SKIP_RETURN_CODE 77)
else()
  message(WARNING "The test of the golden packed layers needs Python 3.10")
endif()
