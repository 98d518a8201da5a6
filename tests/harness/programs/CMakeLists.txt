# The programs that the tests trace. They are never built with sanitizers.
enable_language(CXX)
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(harness_programs)

function(traced_program target bits)
  target_compile_options(${target} PRIVATE -m${bits} -msse2)
  target_link_options(${target} PRIVATE -m${bits} LINKER:-z,now)
  target_link_libraries(${target} PRIVATE ptedge_strict Threads::Threads)
  add_dependencies(harness_programs ${target})
endfunction()

function(applying_library target bits name stride)
  add_library(${target} SHARED library.c)
  target_compile_definitions(${target} PRIVATE NAME=${name} STRIDE=${stride})
  traced_program(${target} ${bits})
endfunction()

set(scenes main.c flow.c signals.c state.c hostile.c endings.c)
foreach(bits 32 64)
  applying_library(linked${bits} ${bits} library_apply 1)
  applying_library(even${bits} ${bits} plugin_apply 1)
  applying_library(odd${bits} ${bits} plugin_apply 3)
  add_executable(scenes${bits} ${scenes})
  traced_program(scenes${bits} ${bits})
  target_link_libraries(scenes${bits} PRIVATE linked${bits} ${CMAKE_DL_LIBS})
  target_compile_definitions(scenes${bits} PRIVATE
    PLUGIN_EVEN="$<TARGET_FILE:even${bits}>" PLUGIN_ODD="$<TARGET_FILE:odd${bits}>")
  target_link_options(scenes${bits} PRIVATE $<IF:$<EQUAL:${bits},64>,-pie,-no-pie>)

  add_library(fuzzed${bits} SHARED fuzzed.c)
  traced_program(fuzzed${bits} ${bits})
endforeach()

add_executable(scenes_static ${scenes} library.c)
traced_program(scenes_static 64)
target_compile_definitions(scenes_static PRIVATE STATIC NAME=library_apply STRIDE=1)
target_link_options(scenes_static PRIVATE -static)

add_executable(exceptions exceptions.cc)
target_link_options(exceptions PRIVATE LINKER:-z,now)
add_dependencies(harness_programs exceptions)
