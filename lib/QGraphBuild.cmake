# Functions that declare QGraph's libraries and tools.

include(CheckLinkerFlag)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(QGRAPH_CCACHE ccache)
if(QGRAPH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # ccache needs this sloppiness to cache users of a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${QGRAPH_CCACHE})
endif()

check_linker_flag(CXX -fuse-ld=lld QGRAPH_HAS_LLD)
if(QGRAPH_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# Assertions would carry the paths of this checkout into what is installed.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" MATCHES NDEBUG)
  add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}=qgraph
                      -fmacro-prefix-map=${PROJECT_BINARY_DIR}=qgraph)
endif()

option(QGRAPH_SANITIZE_THREADS "Build the compiler under ThreadSanitizer" OFF)
# Instantiating MLIR's templates takes longer than the rest of most files.
option(QGRAPH_UNITY_BUILD "Compile and lint a target's files in batches" ON)

function(qgraph_sanitize target sanitizers optimization)
  target_compile_options(${target} PRIVATE
    -fsanitize=${sanitizers} -fno-sanitize=vptr,function
    -fno-sanitize-recover=all -gline-tables-only ${optimization})
  target_link_options(${target} PUBLIC -fsanitize=${sanitizers})
endfunction()

function(_qgraph_configure target)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(${target}
    SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  target_link_libraries(${target} PUBLIC QGraph::MLIR)
  target_compile_features(${target} INTERFACE cxx_std_17)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${QGRAPH_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 16)
  # Scales are defined down to each rounding, so nothing may contract into FMA.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-unused-parameter -fno-exceptions -ffp-contract=off
    $<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>
    $<$<CONFIG:Release>:-O2>)
  if(NOT LLVM_ENABLE_RTTI)
    target_compile_options(${target} PRIVATE -fno-rtti)
  endif()
  if(QGRAPH_SANITIZE)
    qgraph_sanitize(${target} address,undefined -O1)
  elseif(QGRAPH_SANITIZE_THREADS)
    # Optimizing would take far longer than its few tests.
    qgraph_sanitize(${target} thread -O0)
  endif()
endfunction()

# qgraph_export(target export-set)
# Names QGraphX QGraph::X, here and once installed. Tests export nothing.
function(qgraph_export target set)
  set(tests ${PROJECT_SOURCE_DIR}/test)
  cmake_path(IS_PREFIX tests ${CMAKE_CURRENT_SOURCE_DIR} is_test)
  if(is_test)
    return()
  endif()
  string(REGEX REPLACE "^QGraph(.+)" "\\1" name ${target})
  string(REGEX REPLACE "^qrt_cpu$" "Runtime" name ${name})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} INSTALL_RPATH_USE_LINK_PATH ON)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(QGraph::${name} ALIAS ${target})
  else()
    add_library(QGraph::${name} ALIAS ${target})
  endif()
  # The tools look for ../lib and ../include, so these folders are fixed.
  if(QGRAPH_INSTALL)
    install(TARGETS ${target} EXPORT ${set}
      RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib
      INCLUDES DESTINATION include)
  endif()
endfunction()

# Parsing the linalg headers takes longer than compiling most of our files.
add_library(QGraphPrecompiled OBJECT ${CMAKE_CURRENT_LIST_DIR}/Precompiled.cpp)
_qgraph_configure(QGraphPrecompiled)
target_precompile_headers(QGraphPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/IR/Matchers.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>
  <llvm/ADT/TypeSwitch.h>)

# qgraph_add_library(name [USES_IR] SOURCES files... LINK targets...)
# USES_IR marks a library that includes our dialects.
function(qgraph_add_library name)
  cmake_parse_arguments(ARG "USES_IR" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  _qgraph_configure(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(ARG_USES_IR)
    add_dependencies(${name} QGraphGenerated)
    target_precompile_headers(${name} REUSE_FROM QGraphPrecompiled)
  endif()
  qgraph_export(${name} QGraphTargets)
endfunction()

# qgraph_add_tool(name SOURCES files... LINK targets...)
function(qgraph_add_tool name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  _qgraph_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  qgraph_export(${name} QGraphTargets)
endfunction()
