# Compiled into each runtime that quant-compile can link.
add_library(qrt_deploy INTERFACE)
find_file(QRT_XXHASH_HEADER xxhash.h NO_CMAKE_FIND_ROOT_PATH)
if(NOT QRT_XXHASH_HEADER)
  message(WARNING "xxhash.h is missing, so quant-compile cannot link these runtimes")
  return()
endif()
# A copy keeps the host's other headers out of a cross build.
configure_file(${QRT_XXHASH_HEADER} include/xxhash.h COPYONLY)
add_library(qrt_xxhash INTERFACE)
target_include_directories(qrt_xxhash SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(qrt_deploy INTERFACE qrt_xxhash)
target_sources(qrt_deploy INTERFACE
  Description.cpp
  DlPack.cpp
  Instance.cpp
  Model.cpp
  WeightsFile.cpp)
