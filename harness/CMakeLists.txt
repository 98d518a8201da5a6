file(GLOB sources CONFIGURE_DEPENDS *.c native/*.c emulated/*.c hardware/*.c step/*.c)
list(FILTER sources EXCLUDE REGEX "/step/sample.c$")

add_library(ptedge_harness STATIC ${sources})
target_link_libraries(ptedge_harness PUBLIC ptedge_binary)
target_compile_definitions(ptedge_harness PRIVATE
  PTEDGE_HELPER_DIR="${PTEDGE_HELPER_DIR}")

# What runs in the target, in QEMU or beside them, found relative to the command.
function(ptedge_helper target file)
  target_link_libraries(${target} PRIVATE ptedge_strict)
  target_link_options(${target} PRIVATE LINKER:-z,now)
  set(folder ${PROJECT_BINARY_DIR}/${PTEDGE_HELPER_DIR})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} PREFIX ""
    RUNTIME_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(ptedge_harness ${target})
  install(TARGETS ${target} DESTINATION ${PTEDGE_HELPER_DIR})
endfunction()

set(common common/maps.c common/memory_copy.c common/ranges.c)

add_executable(ptedge_keeper keeper/keeper.c scratch.c)
target_link_libraries(ptedge_keeper PRIVATE Threads::Threads)
ptedge_helper(ptedge_keeper keeper)

file(GLOB plugin CONFIGURE_DEPENDS emulated/plugin/*.c ../libdecode/x86/*.c)
add_library(ptedge_plugin MODULE ${plugin} ${common})
target_link_libraries(ptedge_plugin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
ptedge_helper(ptedge_plugin plugin)

# It shares the target's process and registers, so it has no library and uses no vector register.
enable_language(ASM)
file(GLOB runtime CONFIGURE_DEPENDS runtime/*.c runtime/*.S ../libdecode/x86/*.c)
add_executable(ptedge_runtime ${runtime})
target_compile_options(ptedge_runtime PRIVATE -mgeneral-regs-only -fno-stack-protector
  -fcf-protection=none -U_FORTIFY_SOURCE -fno-builtin-bcmp)
set_source_files_properties(runtime/support.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
target_link_options(ptedge_runtime PRIVATE -nostdlib -static-pie)
ptedge_helper(ptedge_runtime runtime)

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -m32)
check_c_source_compiles("#include <errno.h>\nint main(void) { return errno; }" PTEDGE_HAVE_32_BIT)
set(widths 64)
if(PTEDGE_HAVE_32_BIT)
  list(APPEND widths 32)
else()
  message(STATUS "No gcc-multilib: 32-bit targets will run in exec mode only")
endif()

file(GLOB agent CONFIGURE_DEPENDS agent/*.c)
list(FILTER agent EXCLUDE REGEX "/(preload|driver).c$")
file(GLOB heap CONFIGURE_DEPENDS heap/*.c)
foreach(bits ${widths})
  # It brings its own unwinder, as loading one would allocate.
  add_library(ptedge_heap${bits} MODULE ${heap})
  target_link_options(ptedge_heap${bits} PRIVATE -static-libgcc)
  target_link_libraries(ptedge_heap${bits} PRIVATE Threads::Threads)
  add_library(ptedge_agent${bits} MODULE agent/preload.c ${agent} ${common})
  add_executable(ptedge_driver${bits} agent/driver.c ${agent} ${common})
  # The self-test's program is not optimised, so that it keeps the branches that its source has.
  add_executable(ptedge_sample${bits} step/sample.c)
  target_compile_options(ptedge_sample${bits} PRIVATE -O0)
  target_link_libraries(ptedge_sample${bits} PRIVATE Threads::Threads)
  set_target_properties(ptedge_sample${bits} PROPERTIES ENABLE_EXPORTS ON)
  foreach(helper agent${bits} heap${bits} driver${bits} sample${bits})
    target_compile_definitions(ptedge_${helper} PRIVATE _FILE_OFFSET_BITS=64)
    target_compile_options(ptedge_${helper} PRIVATE -m${bits})
    target_link_options(ptedge_${helper} PRIVATE -m${bits})
    target_link_libraries(ptedge_${helper} PRIVATE ${CMAKE_DL_LIBS})
    ptedge_helper(ptedge_${helper} ${helper})
  endforeach()
endforeach()
