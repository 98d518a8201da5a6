# libxdc.so, libxdc.a and libxdc.h, for one release of libxdc. They take only those objects of
# libdecode that they use, and so need nothing but the C library.
function(ptedge_xdc XDC_VERSION folder)
  set(name xdc${XDC_VERSION})
  set(output ${PROJECT_BINARY_DIR}/${folder})
  configure_file(libxdc.h.in ${output}/libxdc.h @ONLY)

  add_library(${name}_objects OBJECT xdc.c callbacks.c)
  target_link_libraries(${name}_objects PRIVATE ptedge_decode)
  target_include_directories(${name}_objects PRIVATE ${output})
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${CMAKE_LINKER} -r $<TARGET_OBJECTS:${name}_objects> $<TARGET_FILE:ptedge_decode>
            $<TARGET_FILE:ptedge_base> -o ${name}.o
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=libxdc_* ${name}.o
    DEPENDS ${name}_objects $<TARGET_OBJECTS:${name}_objects> ptedge_decode ptedge_base
    COMMAND_EXPAND_LISTS VERBATIM)

  add_library(${name}_static STATIC ${name}.o)
  add_library(${name}_shared SHARED ${name}.o)
  add_dependencies(${name}_shared ${name}_static) # or both would make the object at once
  target_link_libraries(${name}_shared PRIVATE ptedge_checked Threads::Threads)
  target_include_directories(${name}_shared INTERFACE ${output})
  set_target_properties(${name}_static ${name}_shared PROPERTIES OUTPUT_NAME xdc LINKER_LANGUAGE C
    ARCHIVE_OUTPUT_DIRECTORY ${output} LIBRARY_OUTPUT_DIRECTORY ${output})
  install(TARGETS ${name}_static ${name}_shared DESTINATION ${folder})
  install(FILES ${output}/libxdc.h DESTINATION ${folder})
endfunction()

ptedge_xdc(2 ${PTEDGE_HELPER_DIR})
ptedge_xdc(1 ${PTEDGE_HELPER_DIR}/libxdc1)
