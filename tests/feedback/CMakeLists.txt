ptedge_unit_test(edge_map ptedge_feedback)
ptedge_unit_test(novelty ptedge_feedback)
ptedge_unit_test(runner ptedge_feedback)
ptedge_unit_test(constant_search ptedge_feedback)

enable_language(ASM)
add_executable(comparing comparing.S)
ptedge_unit_test(operands ptedge_feedback)
target_compile_definitions(operands_test PRIVATE COMPARING="$<TARGET_FILE:comparing>")
add_dependencies(operands_test comparing)

add_executable(outcomes outcomes.c)
add_library(outcomes_library SHARED outcomes.c)
foreach(target outcomes outcomes_library)
  target_link_libraries(${target} PRIVATE ptedge_strict)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

foreach(test afl_tools afl_fuzz fuzz_command libfuzzer agreement crowded_map)
  ptedge_script_test(${test} $<TARGET_FILE:outcomes> $<TARGET_FILE:outcomes_library>)
endforeach()

ptedge_script_test(heap_commands $<TARGET_FILE_DIR:heap_check>)

add_executable(solve solve.c)
target_link_libraries(solve PRIVATE ptedge_feedback)
add_executable(obstacles obstacles.c)
add_executable(obstacles_unoptimised obstacles.c)
add_executable(obstacles_static obstacles.c)
target_compile_options(obstacles_unoptimised PRIVATE -O0)
target_link_options(obstacles_static PRIVATE -static -s)
foreach(target obstacles obstacles_unoptimised obstacles_static)
  target_link_libraries(${target} PRIVATE ptedge_strict)
endforeach()
ptedge_script_test(solver $<TARGET_FILE_DIR:solve>)

ptedge_unit_test(repair ptedge_feedback)
target_compile_definitions(repair_test PRIVATE UNARCHIVE="$<TARGET_FILE:unarchive>"
  SEED="${PROJECT_SOURCE_DIR}/examples/seeds/archive/notes")
