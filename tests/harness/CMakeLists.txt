ptedge_test_folders()

# drive_SOURCE runs inputs with that source.
function(driver source)
  set(name drive_${source})
  add_executable(${name} drive.c second_opinion.c
    ${PROJECT_SOURCE_DIR}/cli/target_options.c ${PROJECT_SOURCE_DIR}/cli/numbers.c
    ${PROJECT_SOURCE_DIR}/cli/afl_variables.c ${PROJECT_SOURCE_DIR}/cli/warning.c)
  target_compile_definitions(${name} PRIVATE DRIVE_SOURCE=${source}_source)
  target_link_libraries(${name} PRIVATE ptedge_harness PkgConfig::XXHASH ipt)
  add_dependencies(${name} harness_programs)
endfunction()
driver(native)
driver(emulated)
driver(untraced)

# The script NAME_test.sh, once with each argument.
function(harness_test name)
  foreach(argument ${ARGN})
    add_test(NAME target_${name}_${argument}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${argument})
    ptedge_test_properties(target_${name}_${argument})
  endforeach()
endfunction()
harness_test(exact native-64 emulated-64 emulated-32)
harness_test(errors native emulated)
foreach(name modes snapshot library faults crashes independence)
  harness_test(${name} native emulated untraced)
endforeach()
