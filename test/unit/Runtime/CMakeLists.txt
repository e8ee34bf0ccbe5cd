if(NOT TARGET GTest::gtest_main)
  find_package(GTest REQUIRED)
endif()
if(NOT TARGET qrt_xxhash)
  message(FATAL_ERROR "The runtime's tests need xxhash.h; set QRT_XXHASH_HEADER")
endif()

add_library(qrt_test_cases OBJECT
  AllocationTest.cpp
  AttentionTest.cpp
  BadArgumentTest.cpp
  ContextTest.cpp
  ConvertTest.cpp
  Harness.cpp
  MatmulTest.cpp
  MoeTest.cpp
  PackedReference.cpp
  PackedTest.cpp
  PoolTest.cpp
  Random.cpp
  Reference.cpp
  WeightedLayerTest.cpp
  WeightsFileTest.cpp
)
target_compile_features(qrt_test_cases PRIVATE cxx_std_17)
# The reference rounds after every float operation.
target_compile_options(qrt_test_cases PRIVATE -O1 -ffp-contract=off)
target_include_directories(qrt_test_cases PRIVATE ../../../lib/Runtime)
target_compile_definitions(qrt_test_cases PRIVATE
  QRT_TEST_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
target_link_libraries(qrt_test_cases PUBLIC qrt_cpu qrt_xxhash GTest::gtest_main)
target_link_options(qrt_test_cases INTERFACE LINKER:--wrap=posix_memalign)

add_executable(qrt-tests)
target_link_libraries(qrt-tests PRIVATE qrt_test_cases)
add_test(NAME qrt-tests COMMAND qrt-tests)
