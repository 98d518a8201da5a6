file(GLOB sources CONFIGURE_DEPENDS *.c afl/*.c constants/*.c solver/*.c mutator/messages.c)

add_library(ptedge_feedback STATIC ${sources})
target_link_libraries(ptedge_feedback PUBLIC ptedge_harness)

# It is loaded into afl-fuzz, so it takes no sanitizer, and no library that does.
add_library(ptedge_mutator MODULE mutator/mutator.c mutator/messages.c)
target_link_libraries(ptedge_mutator PRIVATE ptedge_strict)
set_target_properties(ptedge_mutator PROPERTIES PREFIX "" OUTPUT_NAME mutator
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PTEDGE_HELPER_DIR})
install(TARGETS ptedge_mutator DESTINATION ${PTEDGE_HELPER_DIR})
