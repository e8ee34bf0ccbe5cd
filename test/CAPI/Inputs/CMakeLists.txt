cmake_minimum_required(VERSION 3.22)
project(Client LANGUAGES C)

find_package(QGraph REQUIRED)
add_executable(client client.c)
target_compile_options(client PRIVATE -std=c99 -Wall -Wextra -Werror)
target_link_libraries(client PRIVATE QGraph::CAPI)
