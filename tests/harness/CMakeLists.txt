ptedge_test_folders()

function(driver name source)
  add_executable(${name} drive.c second_opinion.c ${ARGN}
    ${PROJECT_SOURCE_DIR}/cli/target_options.c ${PROJECT_SOURCE_DIR}/cli/numbers.c)
  target_compile_definitions(${name} PRIVATE DRIVE_SOURCE=${source})
  target_link_libraries(${name} PRIVATE ptedge_harness PkgConfig::XXHASH ipt)
  add_dependencies(${name} harness_programs)
endfunction()
driver(drive_emulated TARGET_SOURCE_EMULATED)
driver(drive_native TARGET_SOURCE_HARDWARE no_trace.c)

# The script NAME_test.sh, once with each argument.
function(harness_test name)
  foreach(argument ${ARGN})
    add_test(NAME target_${name}_${argument}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${argument})
    ptedge_test_properties(target_${name}_${argument})
  endforeach()
endfunction()
harness_test(exact 64 32)
harness_test(errors emulated)
foreach(name snapshot modes library faults)
  harness_test(${name} emulated native)
endforeach()
