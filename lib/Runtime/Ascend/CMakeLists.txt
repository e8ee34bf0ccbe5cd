# Needs no SDK: it loads CANN when a context is created.
add_library(qrt_ascend STATIC
  Cann.cpp
  Dense.cpp
  Epilogue.cpp
  Moe.cpp
  Packed.cpp
  Queue.cpp
  ../Device/DeviceBuffer.cpp
  ../Device/DeviceContext.cpp
)
list(TRANSFORM QRT_COMMON_SOURCES PREPEND ../ OUTPUT_VARIABLE common)
target_sources(qrt_ascend PRIVATE ${common})
set_target_properties(qrt_ascend PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(qrt_ascend PRIVATE cxx_std_17)
target_compile_options(qrt_ascend PRIVATE
  -O2 -ffp-contract=off -fno-fast-math -fno-exceptions -Wall -Wextra)
target_include_directories(qrt_ascend PUBLIC ${QRT_ROOT}/include PRIVATE ..)
target_link_libraries(qrt_ascend PRIVATE ${CMAKE_DL_LIBS})
if(QRT_SANITIZE)
  target_compile_options(qrt_ascend PRIVATE ${sanitizers} -g1 -O0)
  target_link_options(qrt_ascend PUBLIC ${sanitizers})
endif()

# The JIT loads this.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: qrt_ascend_*; local: *; };")
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(qrt_ascend_shared MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(qrt_ascend_shared PRIVATE
  -Wl,--whole-archive qrt_ascend -Wl,--no-whole-archive)
target_link_options(qrt_ascend_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set_target_properties(qrt_ascend qrt_ascend_shared PROPERTIES
  OUTPUT_NAME qrt_ascend
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(QGRAPH_INSTALL)
  install(TARGETS qrt_ascend qrt_ascend_shared DESTINATION lib)
endif()
