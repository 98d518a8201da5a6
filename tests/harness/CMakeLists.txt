add_subdirectory(programs)

add_executable(drive drive.c second_opinion.c
  ${PROJECT_SOURCE_DIR}/cli/target_options.c ${PROJECT_SOURCE_DIR}/cli/numbers.c)
target_link_libraries(drive PRIVATE ptedge_harness PkgConfig::XXHASH ipt)
add_dependencies(drive harness_programs)
