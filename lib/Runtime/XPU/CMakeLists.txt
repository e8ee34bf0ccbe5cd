# Builds the adapter as the static library `name`, against the SDK's targets or
# files that follow, and `name`_shared, which is libqrt_xpu.so. The double in
# test/doubles/xpu calls this too.
function(qrt_add_xpu_runtime name)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(sources Context.cpp Dense.cpp Layer.cpp Matrix.cpp Packed.cpp WeightQuantize.cpp
      ../Device/DeviceBuffer.cpp ../Device/DeviceContext.cpp)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-fast-math -Wall -Wextra)
  target_include_directories(${name} PUBLIC ${folder}/../../../include PRIVATE ${folder}/..)
  target_link_libraries(${name} PRIVATE ${ARGN})

  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: qrt_xpu_*; local: *; };")
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${name}_shared MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name}_shared PRIVATE -Wl,--whole-archive ${name} -Wl,--no-whole-archive)
  target_link_options(${name}_shared PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  set_target_properties(${name}_shared PROPERTIES OUTPUT_NAME qrt_xpu
    INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

set(XPU_SDK_ROOT "" CACHE STRING "The folder of the Kunlunxin SDK, or its parts' folders joined by ':'")
if(NOT XPU_SDK_ROOT)
  set_property(CACHE XPU_SDK_ROOT PROPERTY VALUE "$ENV{XPU_SDK_ROOT}")
endif()
if(NOT XPU_SDK_ROOT)
  return()
endif()
string(REPLACE ":" ";" roots "${XPU_SDK_ROOT}")

# Sets `result` to the first of the SDK's `folders` that has `file`, or to "".
function(qrt_find_in_xpu_sdk result file)
  set(${result} "" PARENT_SCOPE)
  foreach(root IN LISTS roots)
    foreach(folder IN LISTS ARGN)
      get_filename_component(folder ${root}/${folder} ABSOLUTE)
      if(EXISTS ${folder}/${file})
        set(${result} ${folder} PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
endfunction()

set(headers "")
set(libraries "")
set(part_headers xpu/runtime.h xpu/xdnn.h xft/xdnn_plugin.h)
set(part_libraries libxpurt.so libxpuapi.so libxft.so)
foreach(header library IN ZIP_LISTS part_headers part_libraries)
  qrt_find_in_xpu_sdk(header_folder ${header} include)
  qrt_find_in_xpu_sdk(library_folder ${library} lib lib64 so)
  if(header_folder AND library_folder)
    list(APPEND headers ${header_folder})
    list(PREPEND libraries ${library_folder}/${library})
  elseif(NOT library STREQUAL libxft.so)
    message(FATAL_ERROR "XPU_SDK_ROOT is '${XPU_SDK_ROOT}', which lacks include/${header}, "
                        "or ${library} in lib, lib64 or so")
  endif()
endforeach()

qrt_add_xpu_runtime(qrt_xpu ${libraries})
list(TRANSFORM QRT_COMMON_SOURCES PREPEND ../ OUTPUT_VARIABLE common)
target_sources(qrt_xpu PRIVATE ${common})
target_compile_options(qrt_xpu PRIVATE -O2)
target_include_directories(qrt_xpu SYSTEM PRIVATE ${headers})
if(libraries MATCHES "/libxft\\.so")
  target_compile_definitions(qrt_xpu PUBLIC QRT_XPU_HAS_XFT)
else()
  message(WARNING "XPU_SDK_ROOT has no XFT, so qrt_xpu_weight_quantize is unimplemented")
endif()
# An operator that the SDK lacks shows now, not when a model runs.
if(NOT QRT_SANITIZE)
  target_link_options(qrt_xpu_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(qrt_xpu qrt_xpu_shared PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(QGRAPH_INSTALL)
  install(TARGETS qrt_xpu qrt_xpu_shared DESTINATION lib)
endif()
