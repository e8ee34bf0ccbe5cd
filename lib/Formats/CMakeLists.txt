qgraph_add_library(QGraphFormats SOURCES InputFiles.cpp LINK ZLIB::ZLIB)

# libzip's own CMake package fails unless its command-line tools are installed.
find_path(QGRAPH_LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(QGRAPH_LIBZIP_LIBRARY zip REQUIRED)
target_include_directories(QGraphFormats SYSTEM PRIVATE ${QGRAPH_LIBZIP_INCLUDE_DIR})
target_link_libraries(QGraphFormats PUBLIC
  $<BUILD_INTERFACE:${QGRAPH_LIBZIP_LIBRARY}> $<INSTALL_INTERFACE:QGraph::LibZip>)

# Checkpoints are made of tensor files.
add_subdirectory(Tensors)
add_subdirectory(Checkpoints)
