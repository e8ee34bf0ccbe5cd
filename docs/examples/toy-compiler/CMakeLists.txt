cmake_minimum_required(VERSION 3.22)
project(ToyCompiler LANGUAGES C CXX)

find_package(QGraph REQUIRED)

add_executable(toy-opt toy-opt.cpp)
target_link_libraries(toy-opt PRIVATE QGraph::QGraph)
