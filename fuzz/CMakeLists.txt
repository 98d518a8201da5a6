find_library(IPT_LIBRARY ipt REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Watching each comparison helps to find a parser's magic numbers, and only slows these down.
file(GLOB unwatched CONFIGURE_DEPENDS *.c
  ${PROJECT_SOURCE_DIR}/libdecode/coverage/*.c ${PROJECT_SOURCE_DIR}/libdecode/flow/*.c
  ${PROJECT_SOURCE_DIR}/base/*.c ${PROJECT_SOURCE_DIR}/libdecode/x86/*.c
  ${PROJECT_SOURCE_DIR}/libdecode/packet/*.c)
set_source_files_properties(${unwatched} DIRECTORY . ${PROJECT_SOURCE_DIR}/libdecode
  PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)

add_library(fuzz_support STATIC target.c)
target_link_libraries(fuzz_support PUBLIC ptedge_generator)
add_subdirectory(seeds)
add_custom_target(fuzzers DEPENDS fuzz_seeds)

# ptedge_fuzz_target(NAME [LIBRARY...]): the libFuzzer program NAME.c.
function(ptedge_fuzz_target name)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN} fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

ptedge_fuzz_target(known_edges ${IPT_LIBRARY})
ptedge_fuzz_target(agreement)
ptedge_fuzz_target(packets)
ptedge_fuzz_target(instructions)
ptedge_fuzz_target(flow)
ptedge_fuzz_target(images)
ptedge_fuzz_target(perf)
ptedge_fuzz_target(recovery ptedge_binary)

foreach(name images perf)
  target_sources(fuzz_${name} PRIVATE files.c)
  target_link_options(fuzz_${name} PRIVATE LINKER:--wrap=image_store_open)
endforeach()

# These are parts of larger programs, of which the rest would only take time to build.
target_sources(fuzz_perf PRIVATE ../cli/sideband_print.c)
