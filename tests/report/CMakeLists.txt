add_executable(list_program list_program.c)
target_link_libraries(list_program PRIVATE ptedge_report)

ptedge_script_test(cover_command)
ptedge_script_test(cover_counts $<TARGET_FILE:single_step>)
ptedge_script_test(cover_lcov)
ptedge_script_test(cover_recovery $<TARGET_FILE:list_program>)
ptedge_script_test(cover_page)
