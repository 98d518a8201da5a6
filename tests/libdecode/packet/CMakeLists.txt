add_executable(write_trace script.c script_perf.c)
target_link_libraries(write_trace PRIVATE ptedge_decode)

ptedge_unit_test(packets)
target_sources(packets_test PRIVATE ${PROJECT_SOURCE_DIR}/cli/dump/packet.c)
ptedge_unit_test(packet_sync)
