/* What is read from this program's own file, and from copies of it that change. */
#include "binary/debug_info.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cmocka.h>

#define SELF "/proc/self/exe"

int main(void);

static void overwrite(int copy, const char *path)
{
    int original = open(path, O_RDONLY | O_CLOEXEC);

    assert_true(ftruncate(copy, 0) == 0 && lseek(copy, 0, SEEK_SET) == 0);
    assert_true(sendfile(copy, original, NULL, INT32_MAX) > 0);
    close(original);
}

static void a_place_is_found_in_the_file(void **state)
{
    struct elf_file file;
    struct program_kind kind = {0};
    struct error error;
    uint64_t address, again, offset;
    char text[32], bytes[16];

    (void)state;
    assert_true(elf_file_open(&file, SELF, "self", &error) &&
                elf_file_kind(&file, "self", &kind, &error));
    assert_true(kind.bits == 64 && kind.dynamic && kind.starts_through_glibc);
    assert_true(elf_file_find_place(&file, "main", &address));
    assert_true(elf_file_code_offset(&file, address, &offset));
    assert_int_equal(pread(file.descriptor, bytes, sizeof bytes, (off_t)offset), sizeof bytes);
    assert_memory_equal(bytes, (const void *)(uintptr_t)main, sizeof bytes);
    sprintf(text, "0x%lX", address);
    assert_true(elf_file_find_place(&file, text, &again) && again == address);
    assert_false(elf_file_find_place(&file, "face", &again));
    assert_false(elf_file_code_offset(&file, UINT64_MAX, &offset));
    elf_file_close(&file);
}

static void a_file_that_has_changed_is_refused(void **state)
{
    int copy = memfd_create("copy", MFD_CLOEXEC);
    ptedge_image *image = ptedge_image_new();
    const struct ptedge_module *module;
    struct debug_info info;
    struct error error;
    char path[32];

    (void)state;
    sprintf(path, "/proc/self/fd/%d", copy);
    overwrite(copy, SELF);
    assert_int_equal(ptedge_image_module(image, path, &module), PTEDGE_OK);
    struct binary *binary = binary_open_module(module, &error);
    assert_true(binary && binary_read_symbols(binary, &error));

    overwrite(copy, "/bin/sh");
    assert_false(debug_info_read(&info, binary, path, NULL, &error));
    assert_non_null(strstr(error.text, "has changed since it ran"));
    debug_info_free(&info);
    binary_free(binary);
    assert_null(binary_open_module(module, &error));
    assert_non_null(strstr(error.text, "has changed since it ran"));

    overwrite(copy, SELF);
    assert_non_null(binary = binary_open_module(module, &error));
    binary_free(binary);
    ptedge_image_free(image);
    close(copy);
}

static void raw_code_is_joined_in_any_order(void **state)
{
    enum {
        SIZE = 200,
        LONGEST = 12
    };
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 100; round++) {
        struct binary *binary = binary_new_raw(PTEDGE_MODE_64);
        uint8_t plain[SIZE + LONGEST] = {0};
        for (int piece = 1; piece < 40; piece++) {
            size_t start = (size_t)rand_r(&seed) % SIZE, size = 1 + (size_t)rand_r(&seed) % LONGEST;
            assert_true(binary_add_raw(binary, start, memset(plain + start, piece, size), size));
        }
        for (size_t at = 0; at < sizeof plain; at++) {
            size_t size = strlen((char *)plain + at);
            assert_int_equal(binary_at(binary, at).size, size);
            assert_int_equal(binary_code_at(binary, at) != NULL, size != 0);
            assert_true(!size || memcmp(binary_at(binary, at).bytes, plain + at, size) == 0);
        }
        binary_free(binary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_place_is_found_in_the_file),
        cmocka_unit_test(a_file_that_has_changed_is_refused),
        cmocka_unit_test(raw_code_is_joined_in_any_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
