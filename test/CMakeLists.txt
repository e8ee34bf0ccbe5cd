# The tests write and read tensor files with NumPy. The first python3 on PATH
# is often a virtual environment without it, so each candidate is tried.
if(NOT QGRAPH_PYTHON)
  string(REPLACE ":" ";" folders "$ENV{PATH}:/usr/bin")
  foreach(folder IN LISTS folders)
    execute_process(COMMAND ${folder}/python3 -c "import numpy"
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(QGRAPH_PYTHON ${folder}/python3
          CACHE FILEPATH "A Python with NumPy, for the tests" FORCE)
      break()
    endif()
  endforeach()
endif()
find_program(QGRAPH_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})

# Sanitized libraries do not load into stock programs.
set(package_features "")
if(PROJECT_IS_TOP_LEVEL AND QGRAPH_INSTALL
   AND NOT (QGRAPH_SANITIZE OR QGRAPH_SANITIZE_THREADS OR QRT_SANITIZE))
  set(package_features package)
  # The .deb depends on the packages that MLIR came from.
  if(QGRAPH_DPKG_SHLIBDEPS AND LLVM_INSTALL_PREFIX STREQUAL "/usr/lib/llvm-22")
    string(APPEND package_features " deb")
  endif()
endif()

if(QGRAPH_SANITIZE)
  string(APPEND package_features " sanitized")
endif()

if(TARGET qrt_cuda)
  find_package(CUDAToolkit REQUIRED QUIET)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH cuda_toolkit)
endif()

if(QGRAPH_PYTHON AND QGRAPH_LIT)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  add_test(NAME lit COMMAND ${QGRAPH_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR})
else()
  message(WARNING "The lit tests need lit, and a python3 with NumPy; "
                  "set QGRAPH_LIT and QGRAPH_PYTHON if they are not on PATH")
endif()

# Only lit builds this host. The target gives clang-tidy its command.
add_library(QGraphTestHost OBJECT EXCLUDE_FROM_ALL Package/Inputs/compiler/Host.cpp)
_qgraph_configure(QGraphTestHost)

add_subdirectory(fuzz)
add_subdirectory(conformance)
add_subdirectory(doubles/xpu)
if(TARGET qrt_cuda)
  add_subdirectory(cuda)
endif()

add_subdirectory(doubles/ascend)

find_package(GTest)
if(GTest_FOUND)
  add_subdirectory(doubles/cuda)
  add_subdirectory(unit)
else()
  message(WARNING "The unit tests need GoogleTest")
endif()
