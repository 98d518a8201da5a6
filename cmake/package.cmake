# What `cmake --install` and `cpack` ship. The helpers in lib/ptedge have their rules where they are
# built.
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/library.cmake)

install(TARGETS ptedge)
# For a Capstone outside the loader's path.
foreach(command ptedge ptedge_libfuzzer)
  if(TARGET ${command})
    set_target_properties(${command} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()

set(manual ${PROJECT_SOURCE_DIR}/cli/manual)
add_custom_command(OUTPUT ptedge.1
  COMMAND bash ${manual}/generate.sh $<TARGET_FILE:ptedge> ptedge.1
  DEPENDS ptedge ${manual}/generate.sh ${manual}/ptedge.1.in VERBATIM)
add_custom_target(ptedge_manual ALL DEPENDS ptedge.1)
install(FILES ${PROJECT_BINARY_DIR}/ptedge.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cli/completion.bash RENAME ptedge
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ptedge authors")
set(CPACK_PACKAGE_DESCRIPTION "\
ptedge lets AFL++ and libFuzzer fuzz x86 Linux programs that cannot be
recompiled, reports their coverage, and decodes Intel PT traces. This package
has the command, the decoder library and its headers.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "afl++")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "qemu-user, libelf-dev, libxxhash-dev, libzstd-dev")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack can write this itself, but then warns that the plugins have no soname.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/shlibs)
file(WRITE ${CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA}
     "libptedge ${PROJECT_VERSION_MAJOR} ptedge (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
