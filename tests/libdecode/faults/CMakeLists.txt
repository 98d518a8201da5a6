add_library(faults_common STATIC common.c)
target_link_libraries(faults_common PUBLIC ptedge_generator ptedge_decode PkgConfig::CMOCKA)

add_library(faults_allocator OBJECT allocator.c)
target_link_libraries(faults_allocator PRIVATE ptedge_strict)
target_link_options(faults_allocator INTERFACE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup,--wrap=aligned_alloc)

ptedge_unit_test(truncation faults_common)
ptedge_unit_test(flipped_bit faults_common)
ptedge_unit_test(failed_allocation faults_common faults_allocator)
ptedge_unit_test(lying_sizes faults_common faults_allocator)

add_executable(damage_check damage_check.c)
target_link_libraries(damage_check PRIVATE faults_common)
ptedge_script_test(damaged_traces $<TARGET_FILE:damage_check>)
