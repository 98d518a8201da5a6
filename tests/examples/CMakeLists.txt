add_executable(hash_map hash_map.c)
target_link_libraries(hash_map PRIVATE ptedge_strict PkgConfig::XXHASH)
ptedge_script_test(library_examples $<TARGET_FILE:hash_map>)
