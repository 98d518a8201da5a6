add_executable(write_seeds write_seeds.c)
target_link_libraries(write_seeds PRIVATE ptedge_generator)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/corpus)

# Each way to build the module gives the readers of ELF files other tables to read.
set(styles "-m64 -O2 -fPIC -shared" "-m32 -O2 -fPIC -shared -s" "-m64 -O0 -fPIC -shared -s"
           "-m64 -O1 -fno-pic -no-pie -Wl,--unresolved-symbols=ignore-all,--build-id=none -s")
set(commands)
foreach(style ${styles})
  string(MD5 name "${style}")
  separate_arguments(style UNIX_COMMAND "${style}")
  list(APPEND commands
    COMMAND ${CMAKE_C_COMPILER} ${style} -nostartfiles -Wl,-e,main,-z,noseparate-code,-z,norelro
            ${CMAKE_CURRENT_SOURCE_DIR}/module.c -o ${folder}/recovery/${name}
    COMMAND ${CMAKE_COMMAND} -E copy ${folder}/recovery/${name} ${folder}/images)
endforeach()

add_custom_command(OUTPUT ${folder}/done DEPENDS write_seeds module.c
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
  COMMAND write_seeds ${folder} ${commands}
  COMMAND ${CMAKE_COMMAND} -E touch ${folder}/done VERBATIM)
add_custom_target(fuzz_seeds ALL DEPENDS ${folder}/done)
