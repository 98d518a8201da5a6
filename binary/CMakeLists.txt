pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(ptedge_binary STATIC ${sources})
target_link_libraries(ptedge_binary
  PUBLIC ptedge_decode PkgConfig::CAPSTONE PkgConfig::DW ${IBERTY_LIBRARY})
