# Not instrumented: that would slow the fuzzer, and lead it to explore the generator.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ptedge_generator STATIC ${sources})
target_link_libraries(ptedge_generator PUBLIC ptedge_strict PkgConfig::ZSTD INTERFACE ptedge_decode)
