# A double of the Kunlunxin SDK, and the XPU runtime on it; see docs/guide/xpu.md.
add_library(qrt_xpu_double STATIC Machine.cpp Operators.cpp Products.cpp)
set_target_properties(qrt_xpu_double PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(qrt_xpu_double PUBLIC cxx_std_17)
target_compile_options(qrt_xpu_double PRIVATE -O1 -ffp-contract=off -Wall -Wextra)
target_include_directories(qrt_xpu_double PUBLIC include PRIVATE ../../conformance)

# qrt_cpu supplies the sources that all runtimes have in common, and the
# sanitizers. This also builds the libqrt_xpu.so that lit tests load.
qrt_add_xpu_runtime(qrt_xpu_on_double qrt_xpu_double qrt_cpu)
target_compile_options(qrt_xpu_on_double PRIVATE -O0)
target_compile_definitions(qrt_xpu_on_double PUBLIC QRT_XPU_HAS_XFT)

qrt_test_conformance(xpu-double Xpu.cpp qrt_xpu_on_double)

add_executable(qrt-xpu-checks Checks.cpp)
target_compile_options(qrt-xpu-checks PRIVATE -O0)
if(NOT QRT_STANDALONE)
  set_property(TARGET qrt-xpu-checks PROPERTY EXCLUDE_FROM_ALL ON)
  target_link_libraries(qrt-xpu-checks PRIVATE qrt_test_caller qrt_xpu_double)
  return()
endif()

# This object comes before the archive's, which has XFT.
add_library(qrt_xpu_without_xft OBJECT ${QRT_ROOT}/lib/Runtime/XPU/WeightQuantize.cpp)
target_include_directories(qrt_xpu_without_xft PRIVATE ${QRT_ROOT}/lib/Runtime)
target_link_libraries(qrt_xpu_without_xft PUBLIC qrt_xpu_double qrt_cpu)
target_link_libraries(qrt-xpu-checks PRIVATE qrt_test_caller qrt_xpu_without_xft qrt_xpu_on_double)
add_test(NAME xpu-double COMMAND qrt-xpu-checks)
