cmake_minimum_required(VERSION 3.20)
project(ptedge VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Exact edge coverage from Intel Processor Trace")

option(PTEDGE_WERROR "Treat compiler warnings as errors" OFF)
option(PTEDGE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PTEDGE_TESTS "Build the tests and the benchmark" OFF)
option(PTEDGE_FUZZ "Build the libFuzzer harnesses (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# The build tree is laid out as the installed one, so the command finds its helpers the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(PTEDGE_HELPER_DIR lib/ptedge)

# Our own code links to ptedge_strict. What runs in our own processes links to ptedge_checked,
# which adds the sanitizers; they cannot go into a target, QEMU or afl-fuzz.
add_library(ptedge_strict INTERFACE)
target_compile_definitions(ptedge_strict INTERFACE _GNU_SOURCE PTEDGE_VERSION="${PROJECT_VERSION}")
target_include_directories(ptedge_strict INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/libdecode/include)
target_compile_options(ptedge_strict INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
  -Wformat=2 -Wundef -Wvla $<$<BOOL:${PTEDGE_WERROR}>:-Werror>)

add_library(ptedge_checked INTERFACE)
target_link_libraries(ptedge_checked INTERFACE ptedge_strict)
if(PTEDGE_SANITIZE OR PTEDGE_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all
                 $<$<BOOL:${PTEDGE_FUZZ}>:-fsanitize=fuzzer-no-link>)
  target_compile_options(ptedge_checked INTERFACE ${sanitizers} -g)
  target_link_options(ptedge_checked INTERFACE ${sanitizers})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

foreach(part base libdecode binary harness feedback report cli examples)
  add_subdirectory(${part})
endforeach()

if(PTEDGE_TESTS OR PTEDGE_FUZZ)
  add_subdirectory(fuzz/generator)
endif()
if(PTEDGE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PTEDGE_FUZZ)
  add_subdirectory(fuzz)
endif()
include(cmake/package.cmake)
