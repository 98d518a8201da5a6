add_library(coverage_fixture STATIC fixture.c)
target_link_libraries(coverage_fixture PUBLIC ptedge_decode PkgConfig::CMOCKA)

ptedge_unit_test(vectors coverage_fixture)
ptedge_unit_test(decoder coverage_fixture)
ptedge_unit_test(strip coverage_fixture)
ptedge_script_test(known_answers)
ptedge_script_test(same_map $<TARGET_FILE:ptedge-bench>)
