# libptedge as other programs get it: shared and static, each with the public symbols alone.
include(CMakePackageConfigHelpers)
set(objects $<TARGET_OBJECTS:ptedge_decode> $<TARGET_OBJECTS:ptedge_base>)

add_library(ptedge_shared SHARED ${objects})
target_link_libraries(ptedge_shared PRIVATE $<TARGET_PROPERTY:ptedge_decode,LINK_LIBRARIES>)
set_target_properties(ptedge_shared PROPERTIES EXPORT_NAME ptedge
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# In an archive, hidden symbols would still clash with a program's. In one object they can be local.
add_custom_command(OUTPUT ptedge.o
  COMMAND ${CMAKE_LINKER} -r ${objects} -o ptedge.o
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ptedge.o
  DEPENDS ptedge_decode ptedge_base COMMAND_EXPAND_LISTS VERBATIM)
add_library(ptedge_static STATIC ptedge.o)
set(private_libraries ${XXHASH_STATIC_LDFLAGS} ${ELF_STATIC_LDFLAGS} ${ZSTD_STATIC_LDFLAGS} -pthread)
target_link_libraries(ptedge_static INTERFACE ${private_libraries})
set_target_properties(ptedge_static PROPERTIES EXPORT_NAME static)

set_target_properties(ptedge_shared ptedge_static PROPERTIES OUTPUT_NAME ptedge LINKER_LANGUAGE C
  ARCHIVE_OUTPUT_DIRECTORY lib LIBRARY_OUTPUT_DIRECTORY lib)
install(TARGETS ptedge_shared ptedge_static EXPORT ptedge
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY libdecode/include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ptedge)
install(EXPORT ptedge NAMESPACE ptedge:: FILE ptedgeConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ptedgeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ptedgeConfigVersion.cmake DESTINATION ${package_folder})

# Its paths are relative, as `cmake --install --prefix` and cpack choose the prefix later.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN private_libraries " " private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/ptedge.pc.in ptedge.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ptedge.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
