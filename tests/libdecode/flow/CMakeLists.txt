add_library(flow_words STATIC words.c)
target_link_libraries(flow_words PUBLIC ptedge_decode)
add_library(flow_listing STATIC listing.c event_text.c)
target_link_libraries(flow_listing PUBLIC flow_words PkgConfig::CMOCKA)

foreach(name events instructions errata sync blocks long_run sections)
  ptedge_unit_test(flow_${name} flow_listing)
endforeach()

add_executable(write_bytes write_bytes.c)
target_link_libraries(write_bytes PRIVATE flow_words)
