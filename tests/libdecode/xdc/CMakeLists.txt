ptedge_unit_test(xdc xdc2_shared flow_words)

add_executable(xdc1_test xdc_test.c)
target_link_libraries(xdc1_test PRIVATE xdc1_shared flow_words PkgConfig::CMOCKA)
add_test(NAME xdc1 COMMAND xdc1_test)
ptedge_test_properties(xdc1)
