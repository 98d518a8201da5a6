ptedge_script_test(arguments)
ptedge_script_test(completion)
ptedge_script_test(dump)
ptedge_script_test(dump_time)
ptedge_script_test(flow_command $<TARGET_FILE:write_bytes>)
ptedge_script_test(full_disk)
ptedge_script_test(memory_cap)

ptedge_script_test(perf_script $<TARGET_FILE:scenes64> $<TARGET_FILE:scenes32>)
ptedge_script_test(record $<TARGET_FILE:scenes64> $<TARGET_FILE:fuzzed64>)

foreach(bits 32 64)
  add_executable(ask_time${bits} ask_time.c)
  target_compile_options(ask_time${bits} PRIVATE -m${bits})
  target_link_options(ask_time${bits} PRIVATE -m${bits} LINKER:-z,now)
endforeach()
ptedge_script_test(record_hardware
  $<TARGET_FILE:ptedge_on_model> $<TARGET_FILE:ask_time64> $<TARGET_FILE:ask_time32>)

add_library(future_plugin MODULE future_plugin.c)
ptedge_script_test(doctor $<TARGET_FILE:future_plugin>)

add_executable(code_generator code_generator.c)
target_link_libraries(code_generator PRIVATE ptedge_strict Threads::Threads ${CMAKE_DL_LIBS})
ptedge_script_test(record_generated $<TARGET_FILE:code_generator>)
