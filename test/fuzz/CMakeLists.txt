# Every build compiles the harnesses, so that they keep up with the code.
file(GLOB harnesses CONFIGURE_DEPENDS *.cpp)
qgraph_add_library(QGraphFuzzHarnesses USES_IR SOURCES ${harnesses} LINK ZLIB::ZLIB)
set_target_properties(QGraphFuzzHarnesses PROPERTIES UNITY_BUILD OFF)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

function(_qgraph_instrument target)
  qgraph_sanitize(${target} address,undefined -O1)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  # clang-tidy would check a file once for each of its commands.
  set_target_properties(${target} PROPERTIES
    EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# qgraph_add_fuzzer(reader SOURCES files... LINK targets...)
# Only SOURCES are instrumented. They take the place of their copies in LINK.
function(qgraph_add_fuzzer reader)
  set(target fuzz-${reader})
  qgraph_add_tool(${target} ${ARGN})
  _qgraph_instrument(${target})
  # The instrumented copy of a file comes before the one in a library's batch.
  target_link_options(${target} PRIVATE -fsanitize=fuzzer LINKER:--allow-multiple-definition)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

set(lib ${PROJECT_SOURCE_DIR}/lib)
get_target_property(formats QGraphFormats SOURCES)
list(FILTER formats INCLUDE REGEX "/(Tensors|Checkpoints)/")
qgraph_add_library(QGraphFuzzTensors SOURCES Tensors.cpp ${formats}
  LINK ZLIB::ZLIB ${QGRAPH_LIBZIP_LIBRARY})
target_include_directories(QGraphFuzzTensors SYSTEM PRIVATE ${QGRAPH_LIBZIP_INCLUDE_DIR})
_qgraph_instrument(QGraphFuzzTensors)

qgraph_add_fuzzer(npy SOURCES NpyFuzzer.cpp LINK QGraphFuzzTensors)
qgraph_add_fuzzer(npz SOURCES NpzFuzzer.cpp LINK QGraphFuzzTensors)
qgraph_add_fuzzer(safetensors SOURCES SafetensorsFuzzer.cpp LINK QGraphFuzzTensors)
qgraph_add_fuzzer(checkpoint SOURCES CheckpointFuzzer.cpp LINK QGraphFuzzTensors)
qgraph_add_fuzzer(recipe
  SOURCES
    RecipeFuzzer.cpp
    ${lib}/Annotate/ObserverName.cpp
    ${lib}/Annotate/Recipe.cpp
    ${lib}/Annotate/RecipeFile.cpp
  LINK QGraphAnnotate)
qgraph_add_fuzzer(statistics
  SOURCES
    StatisticsFuzzer.cpp
    ${lib}/Calibrate/Fingerprint.cpp
    ${lib}/Calibrate/Histogram.cpp
    ${lib}/Calibrate/Observer.cpp
    ${lib}/Calibrate/RangeSearch.cpp
    ${lib}/Calibrate/Statistics.cpp
  LINK QGraphAnnotate)
