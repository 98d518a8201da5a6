file(GLOB sources CONFIGURE_DEPENDS *.c)

add_executable(libxdc-map libxdc_map/main.c with_libxdc.c trace_set.c)
target_link_libraries(libxdc-map PRIVATE ptedge_decode)

add_executable(ptedge-bench ${sources} ${PROJECT_SOURCE_DIR}/cli/numbers.c)
target_link_libraries(ptedge-bench PRIVATE ptedge_feedback ptedge_harness ptedge_decode ipt m)
target_compile_definitions(ptedge-bench PRIVATE
  PTEDGE_PATH="$<TARGET_FILE:ptedge>" LIBXDC_MAP_PATH="$<TARGET_FILE:libxdc-map>")
ptedge_script_test(bench $<TARGET_FILE:ptedge-bench>)
