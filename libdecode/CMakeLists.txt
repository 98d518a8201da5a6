file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/libdecode/xdc/")

add_library(ptedge_decode STATIC ${sources})
target_link_libraries(ptedge_decode
  PUBLIC ptedge_base PkgConfig::ELF PkgConfig::ZSTD Threads::Threads)

add_subdirectory(xdc)
