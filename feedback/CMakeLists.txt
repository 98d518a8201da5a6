add_library(ptedge_feedback STATIC hash_set.c map.c)
target_link_libraries(ptedge_feedback PUBLIC ptedge_decode)
