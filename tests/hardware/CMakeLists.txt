# The command and the runner's test driver again, with their system calls diverted to the model.
file(GLOB sources CONFIGURE_DEPENDS model/*.c)
add_library(pt_model OBJECT ${sources})
target_link_libraries(pt_model PUBLIC ptedge_harness)
foreach(call close fopen ioctl mmap poll sched_setaffinity syscall waitpid)
  target_link_options(pt_model INTERFACE LINKER:--wrap=${call})
endforeach()

function(on_model name program)
  add_executable(${name} $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${name} PRIVATE
    pt_model $<GENEX_EVAL:$<TARGET_PROPERTY:${program},LINK_LIBRARIES>>)
endfunction()
on_model(ptedge_on_model ptedge)
on_model(drive_on_model drive_emulated)

ptedge_script_test(model_faults)
ptedge_script_test(model_afl)
ptedge_script_test(model_doctor)
foreach(bits 32 64)
  add_test(NAME model_exact${bits} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/model_exact_test.sh ${bits})
  ptedge_test_properties(model_exact${bits})
endforeach()

ptedge_unit_test(cut ptedge_harness)
ptedge_unit_test(filters ptedge_harness)
ptedge_unit_test(real_kernel ptedge_harness)
target_sources(real_kernel_test PRIVATE model/system.c)
target_compile_definitions(real_kernel_test PRIVATE SCENES="$<TARGET_FILE:scenes64>")
target_link_options(real_kernel_test PRIVATE LINKER:--wrap=fopen,--wrap=mmap,--wrap=syscall)

add_library(future_plugin MODULE future_plugin.c)
ptedge_script_test(doctor $<TARGET_FILE:future_plugin>)
