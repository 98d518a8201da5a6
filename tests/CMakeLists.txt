pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(PTEDGE_TRACES ${PROJECT_SOURCE_DIR}/../shared/traces CACHE PATH
    "Trace sets with known answers; the tests that need them are skipped without")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

function(ptedge_test_properties name)
  set(variables PTEDGE=$<TARGET_FILE:ptedge> PTEDGE_BUILD=${PROJECT_BINARY_DIR}
    PTEDGE_TRACES=${PTEDGE_TRACES}
    PTEDGE_SANITIZED=$<OR:$<BOOL:${PTEDGE_SANITIZE}>,$<BOOL:${PTEDGE_FUZZ}>>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT "${variables}")
endfunction()

# ptedge_unit_test(NAME [LIBRARY...]): the cmocka program NAME_test.c.
function(ptedge_unit_test name)
  add_executable(${name}_test ${name}_test.c)
  target_link_libraries(${name}_test PRIVATE ${ARGN} ptedge_decode PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name}_test)
  ptedge_test_properties(${name})
endfunction()

# ptedge_script_test(NAME [ARGUMENT...]): the script NAME_test.sh, which sources tests/lib.sh.
function(ptedge_script_test name)
  add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${ARGN})
  ptedge_test_properties(${name})
endfunction()

# Adds each folder in the current one that has a CMakeLists.txt.
function(ptedge_test_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

ptedge_test_folders()
