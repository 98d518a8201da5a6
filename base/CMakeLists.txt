file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(ptedge_base STATIC ${sources})
target_link_libraries(ptedge_base PUBLIC ptedge_checked PkgConfig::XXHASH)
