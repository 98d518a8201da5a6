file(GLOB archives CONFIGURE_DEPENDS *.tar.xz)
ptedge_script_test(releases ${CMAKE_C_COMPILER} $<TARGET_FILE_DIR:ptedge_shared> ${archives})
