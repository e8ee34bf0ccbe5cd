if(NOT TARGET GTest::gtest_main)
  find_package(GTest REQUIRED)
endif()

add_executable(qrt-tests
  AllocationTest.cpp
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
target_compile_features(qrt-tests PRIVATE cxx_std_17)
# The reference rounds after every float operation.
target_compile_options(qrt-tests PRIVATE -O1 -ffp-contract=off)
target_include_directories(qrt-tests PRIVATE ../../../lib/Runtime)
target_compile_definitions(qrt-tests PRIVATE
  QRT_TEST_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
target_link_libraries(qrt-tests PRIVATE qrt_cpu GTest::gtest_main)
target_link_options(qrt-tests PRIVATE LINKER:--wrap=posix_memalign)
add_test(NAME qrt-tests COMMAND qrt-tests)
