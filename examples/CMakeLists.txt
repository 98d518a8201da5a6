# Stand-ins for closed-source targets: stripped, and with no instrumentation. They are not optimised,
# so that every compiler keeps the branches that the source has.
function(ptedge_example name)
  target_link_libraries(${name} PRIVATE ptedge_strict ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_options(${name} PRIVATE -s)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()

add_executable(unarchive unarchive.c archive.c)
ptedge_example(unarchive)

add_executable(magic magic.c)
ptedge_example(magic)

add_library(archive SHARED archive.c)
ptedge_example(archive)

add_library(wrapper SHARED wrapper.c)
ptedge_example(wrapper archive)

add_subdirectory(library)
