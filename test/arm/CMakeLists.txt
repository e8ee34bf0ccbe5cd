# The CPU runtime's tests for Arm, under qemu. `tools/dev arm-check` builds this
# directory with toolchain.cmake.
cmake_minimum_required(VERSION 3.20)
project(qrt-arm-check LANGUAGES C CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_program(QRT_CCACHE ccache)
if(QRT_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${QRT_CCACHE})
endif()

set(QRT_BUILD_CUDA OFF CACHE BOOL "")
add_subdirectory(../../lib/Runtime runtime EXCLUDE_FROM_ALL)

set(GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source")
set(BUILD_GMOCK OFF CACHE BOOL "")
add_subdirectory(${GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)
target_compile_options(gtest PRIVATE -O0)
add_subdirectory(../unit/Runtime tests)
set_target_properties(qrt_test_cases PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(qrt-print-isa PrintIsa.cpp)
target_link_libraries(qrt-print-isa PRIVATE qrt_cpu)

enable_testing()
add_test(NAME machine-code COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-machine-code
  ${CMAKE_OBJDUMP} $<TARGET_FILE:qrt_cpu>)

# Each instruction set runs on a CPU that lacks those before it, where a stray
# instruction of theirs is illegal. Without SVE, qemu's "max" is faster.
set(isas neoni8mm neondot portable)
set(cpus max,sve=off,pauth=off cortex-a76 cortex-a53)

# Expects a line that matches `expected` on `cpu`, with QRT_ISA set to `request`.
function(add_choice_test name cpu request expected)
  add_test(NAME ${name} COMMAND qrt-print-isa)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "QEMU_CPU=${cpu};QRT_ISA=${request}"
    PASS_REGULAR_EXPRESSION "^${expected}\n$")
endfunction()

# qemu aborts when the child of any threaded program starts a thread. CTest
# lists this test as not run.
set(after_fork Context.KeepsItsThreadsAfterFork)
add_test(NAME ${after_fork} COMMAND qrt-tests --gtest_filter=${after_fork})
set_tests_properties(${after_fork} PROPERTIES DISABLED TRUE)

foreach(isa cpu IN ZIP_LISTS isas cpus)
  set(others ${isas})
  list(REMOVE_ITEM others ${isa})
  list(JOIN others ":*/" others)
  add_test(NAME ${isa} COMMAND qrt-tests --gtest_brief=1
    --gtest_filter=-${after_fork}:*/${others})
  set_tests_properties(${isa} PROPERTIES
    ENVIRONMENT "QEMU_CPU=${cpu};OMP_WAIT_POLICY=passive"
    FAIL_REGULAR_EXPRESSION SKIPPED)
  add_choice_test(chooses-${isa} ${cpu} "" ${isa})
endforeach()

add_choice_test(forces-neondot max neondot neondot)
add_choice_test(refuses-neoni8mm cortex-a76 neoni8mm "unsupported .* supports: neondot, portable")
add_choice_test(refuses-neondot cortex-a53 neondot "unsupported .* supports: portable")
