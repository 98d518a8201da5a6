ptedge_unit_test(comparisons ptedge_feedback)

add_executable(list_program list_program.c)
target_link_libraries(list_program PRIVATE ptedge_binary)
ptedge_script_test(recovery $<TARGET_FILE:list_program>)
