# Not instrumented: it would slow the fuzzer, and lead it to explore the generator.
add_library(ptedge_generator STATIC counts.c damage.c execution.c packing.c sample.c stream.c)
target_link_libraries(ptedge_generator PUBLIC ptedge_strict INTERFACE ptedge_decode)
