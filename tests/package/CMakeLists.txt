# A library built with sanitizers links only into programs that have them too.
if(NOT PTEDGE_SANITIZE AND NOT PTEDGE_FUZZ)
  ptedge_script_test(package ${CMAKE_COMMAND} ${CMAKE_CPACK_COMMAND} ${CMAKE_C_COMPILER})
endif()
