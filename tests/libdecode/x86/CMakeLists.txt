ptedge_unit_test(x86)

add_executable(objdump_check objdump_check.c)
target_link_libraries(objdump_check PRIVATE ptedge_decode)
ptedge_script_test(x86_objdump $<TARGET_FILE:objdump_check>)
