foreach(name write_sample list_packets list_events list_blocks list_edges list_edge_ids
             list_recording)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE ptedge_decode)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/library)
endforeach()
