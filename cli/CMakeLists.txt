file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/cli/libfuzzer/")

add_executable(ptedge ${sources})
target_link_libraries(ptedge PRIVATE
  $<TARGET_NAME_IF_EXISTS:ptedge_report> $<TARGET_NAME_IF_EXISTS:ptedge_feedback>
  $<TARGET_NAME_IF_EXISTS:ptedge_harness> ptedge_decode PkgConfig::CAPSTONE)

add_subdirectory(libfuzzer)
