# libFuzzer is an archive in clang's runtime, which any compiler can link.
file(GLOB clang_runtimes /usr/lib/llvm-*/lib/clang/*/lib/linux /usr/lib*/clang/*/lib/linux)
list(SORT clang_runtimes COMPARE NATURAL ORDER DESCENDING)
find_library(PTEDGE_LIBFUZZER libclang_rt.fuzzer-x86_64.a PATHS ${clang_runtimes}
             DOC "libFuzzer's archive, for ptedge-libfuzzer")
if(NOT PTEDGE_LIBFUZZER)
  message(STATUS "Not building ptedge-libfuzzer: install libclang-rt-dev, or set PTEDGE_LIBFUZZER")
  return()
endif()

add_executable(ptedge_libfuzzer initialize.c ../numbers.c ../runner_options.c ../target_options.c
  ../afl_variables.c ../warning.c)
target_link_libraries(ptedge_libfuzzer PRIVATE ${PTEDGE_LIBFUZZER} ptedge_feedback stdc++ m)
set_target_properties(ptedge_libfuzzer PROPERTIES OUTPUT_NAME ptedge-libfuzzer)
install(TARGETS ptedge_libfuzzer)
