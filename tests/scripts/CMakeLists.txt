foreach(test check_includes list_skipped tidy)
  ptedge_script_test(${test} ${PROJECT_SOURCE_DIR}/scripts)
endforeach()
