pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)

add_library(ptedge_report STATIC ${sources})
target_link_libraries(ptedge_report PUBLIC ptedge_feedback ptedge_binary PkgConfig::YAJL PkgConfig::ZLIB resolv)
set_source_files_properties(output/html.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/page" OBJECT_DEPENDS "${page}")
