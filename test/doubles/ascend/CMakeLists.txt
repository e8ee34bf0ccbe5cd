# A stand-in for CANN; see docs/guide/ascend.md. With ASCEND_HOME_PATH set to this
# folder's build folder, it is a recent release with split operator libraries.
# Its subfolder `old` is one with a single libopapi.so and fewer operators.
set(home ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(qrt_ascend_double ALL)

add_library(qrt_cann_options INTERFACE)
target_compile_features(qrt_cann_options INTERFACE cxx_std_17)
target_compile_options(qrt_cann_options INTERFACE
  -O1 -ffp-contract=off -fno-strict-aliasing -Wall -Wextra)

foreach(source Descriptors Math Products Runtime)
  add_library(qrt_cann_${source} OBJECT ${source}.cpp)
  set_target_properties(qrt_cann_${source} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(qrt_cann_${source} PRIVATE qrt_cann_options)
endforeach()

# Makes FOLDER/lib64/libNAME.so. `exports` is the body of a version script.
function(add_cann_library name folder exports)
  set(target qrt_cann_${name})
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE ${ARGN})
  file(CONFIGURE OUTPUT ${name}.map CONTENT "{ ${exports} };")
  target_link_options(${target} PRIVATE LINKER:--version-script=${home}/${name}.map)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder}/lib64)
  add_dependencies(qrt_ascend_double ${target})
endfunction()

set(base qrt_cann_nnopbase qrt_cann_ascendcl)
add_cann_library(ascendcl ${home} "global: *;" qrt_cann_Runtime)
add_cann_library(nnopbase ${home} "global: *;" qrt_cann_Descriptors qrt_cann_ascendcl)
add_cann_library(opapi_math ${home} "global: *;" qrt_cann_Math ${base})
add_cann_library(opapi_nn ${home} "local: aclnnGrouped*;" qrt_cann_Products ${base})
add_cann_library(opapi_transformer ${home} "global: aclnnGrouped*; local: *;"
  qrt_cann_Products ${base})
add_cann_library(opapi ${home}/old
  "local: aclnnGrouped*; aclnnQuantConvolution*; aclnnQuantMatmulV5*;"
  qrt_cann_Math qrt_cann_Products ${base})
file(MAKE_DIRECTORY ${home}/old/lib64)
foreach(name libascendcl.so libnnopbase.so)
  file(CREATE_LINK ../../lib64/${name} ${home}/old/lib64/${name} SYMBOLIC)
endforeach()

# The tests link one library to control the double, which the runtime then finds
# loaded. The suite refers to it only weakly.
set(control -Wl,--no-as-needed qrt_cann_ascendcl)
qrt_test_conformance(ascend-double Ascend.cpp qrt_ascend ${control})

add_executable(qrt-ascend-checks Checks.cpp)
target_compile_options(qrt-ascend-checks PRIVATE -O0)
target_compile_definitions(qrt-ascend-checks PRIVATE CANN_HOME="${home}")
target_link_libraries(qrt-ascend-checks PRIVATE qrt_test_caller qrt_ascend qrt_cpu ${control})

add_dependencies(qrt-conformance-ascend-double qrt_ascend_double)
add_dependencies(qrt-ascend-checks qrt_ascend_double)
if(QRT_STANDALONE)
  add_test(NAME ascend-double COMMAND qrt-ascend-checks)
  set_tests_properties(conformance-ascend-double PROPERTIES ENVIRONMENT ASCEND_HOME_PATH=${home})
else()
  set_property(TARGET qrt-ascend-checks PROPERTY EXCLUDE_FROM_ALL ON)
endif()
