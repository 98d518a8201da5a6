# Like the other traced programs, these are never built with sanitizers. The tests build the other
# kinds of program themselves, so that they can say when a compiler is missing.
enable_language(CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(plain_program name folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ptedge_strict Threads::Threads)
  target_link_options(${name} PRIVATE LINKER:-z,now)
endfunction()

plain_program(acts programs acts.c contexts.c signals.c processes.c files.c memory.c generated.c
  defences.c)
foreach(name avx512 extended_state launcher leftovers unpacker)
  plain_program(${name} programs ${name}.c)
endforeach()
add_executable(streams programs/streams.cc)
target_link_libraries(streams PRIVATE Threads::Threads)

plain_program(generate_cases differential generate.c patterns.c encodings.c)
plain_program(run_cases differential run.c)
target_sources(run_cases PRIVATE ${PROJECT_SOURCE_DIR}/harness/step/branch.c)

foreach(name differential edges generated follow_exec restore real_programs)
  add_test(NAME native_${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh)
  ptedge_test_properties(native_${name})
endforeach()
foreach(kind glibc static static-pie musl musl-static asan-gcc asan-clang c++ rust go avx512 amx
    protection-keys origin)
  add_test(NAME native_kind_${kind} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/kinds_test.sh ${kind})
  ptedge_test_properties(native_kind_${kind})
endforeach()
