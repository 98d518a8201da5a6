file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/cli/libfuzzer/")

add_executable(ptedge ${sources})
target_link_libraries(ptedge PRIVATE
  ptedge_report ptedge_feedback ptedge_harness ptedge_decode)

add_subdirectory(libfuzzer)
