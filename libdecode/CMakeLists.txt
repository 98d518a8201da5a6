file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(ptedge_decode STATIC ${sources})
target_link_libraries(ptedge_decode
  PUBLIC ptedge_base PkgConfig::ELF PkgConfig::ZSTD Threads::Threads)
