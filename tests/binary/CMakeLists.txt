ptedge_unit_test(comparisons ptedge_feedback)
ptedge_unit_test(files ptedge_binary)

add_executable(list_program list_program.c)
target_link_libraries(list_program PRIVATE ptedge_binary)
ptedge_script_test(recovery $<TARGET_FILE:list_program>)
ptedge_script_test(go_functions $<TARGET_FILE:list_program>)
