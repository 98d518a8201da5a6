# The command and the runner's test driver again, with their system calls diverted to the model.
file(GLOB sources CONFIGURE_DEPENDS model/*.c)
add_library(pt_model OBJECT ${sources})
target_link_libraries(pt_model PUBLIC ptedge_harness)
foreach(call close fopen getrlimit ioctl mmap poll sched_setaffinity syscall waitpid)
  target_link_options(pt_model INTERFACE LINKER:--wrap=${call})
endforeach()

function(with_stand_in name program stand_in)
  add_executable(${name} $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${name} PRIVATE
    ${stand_in} $<GENEX_EVAL:$<TARGET_PROPERTY:${program},LINK_LIBRARIES>>)
endfunction()
with_stand_in(ptedge_on_model ptedge pt_model)
with_stand_in(drive_on_model drive_emulated pt_model)

ptedge_script_test(model_faults)
ptedge_script_test(model_machines)
ptedge_script_test(model_in_place)
ptedge_script_test(model_ways_in
  $<TARGET_FILE:socket_server> $<TARGET_FILE:buried> $<TARGET_FILE:buried_library>)
ptedge_script_test(model_afl)
ptedge_script_test(model_doctor)
foreach(bits 32 64)
  add_test(NAME model_exact${bits} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/model_exact_test.sh ${bits})
  ptedge_test_properties(model_exact${bits})
endforeach()

ptedge_unit_test(elision ptedge_harness)
ptedge_unit_test(filters ptedge_harness)

add_library(pt_counter OBJECT counter.c model/system.c)
target_link_libraries(pt_counter PUBLIC ptedge_harness)
target_link_options(pt_counter INTERFACE LINKER:--wrap=fopen,--wrap=mmap,--wrap=syscall)
with_stand_in(drive_on_counter drive_emulated pt_counter)

ptedge_unit_test(real_kernel pt_counter)
target_compile_definitions(real_kernel_test PRIVATE SCENES="$<TARGET_FILE:scenes64>")

add_executable(ring_writer writer.c)
target_link_libraries(ring_writer PRIVATE ptedge_strict)
ptedge_unit_test(real_speed pt_counter)
target_compile_definitions(real_speed_test PRIVATE WRITER="$<TARGET_FILE:ring_writer>")
target_link_options(real_speed_test PRIVATE LINKER:--wrap=ring_take_record,--wrap=ring_take_trace)
