add_executable(single_step single_step.c)
target_link_libraries(single_step PRIVATE ptedge_harness)

foreach(bits 32 64)
  add_executable(counted${bits} counted.c)
  target_compile_options(counted${bits} PRIVATE -m${bits} -O0)
  target_link_options(counted${bits} PRIVATE -m${bits} LINKER:-z,now)
  target_link_libraries(counted${bits} PRIVATE ptedge_strict Threads::Threads)
endforeach()

ptedge_script_test(step $<TARGET_FILE:single_step> $<TARGET_FILE:counted64> $<TARGET_FILE:counted32>)
