# A project of somebody else's, built against the installed library.
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(ptedge 0.1 REQUIRED)

add_executable(with_shared user.c)
target_link_libraries(with_shared PRIVATE ptedge::ptedge)
add_executable(with_static user.c)
target_link_libraries(with_static PRIVATE ptedge::static)
