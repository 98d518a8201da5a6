file(GLOB sources CONFIGURE_DEPENDS *.c)

add_executable(ptedge-bench ${sources} ${PROJECT_SOURCE_DIR}/cli/numbers.c)
target_link_libraries(ptedge-bench PRIVATE ptedge_feedback ptedge_harness ptedge_decode ipt m)
ptedge_script_test(bench $<TARGET_FILE:ptedge-bench>)
