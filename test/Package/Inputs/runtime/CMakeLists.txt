cmake_minimum_required(VERSION 3.22)
project(Application LANGUAGES C)

set(COMPONENT Runtime CACHE STRING "The component to ask for")
find_package(QGraph ${WANTED} REQUIRED COMPONENTS ${COMPONENT})
add_executable(application application.c)
target_link_libraries(application PRIVATE QGraph::Runtime)
