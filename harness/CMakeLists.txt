file(GLOB sources CONFIGURE_DEPENDS *.c emulated/*.c hardware/*.c step/*.c)

add_library(ptedge_harness STATIC ${sources})
target_link_libraries(ptedge_harness PUBLIC ptedge_decode)
target_compile_definitions(ptedge_harness PRIVATE
  PTEDGE_HELPER_DIR="${PTEDGE_HELPER_DIR}")
