#include "libdecode/image/image.h"

#include <elf.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, PTEDGE_OK)
#define SPACE(cr3) (&(struct ptedge_space){cr3, PTEDGE_ANY_SPACE})

static const char *const files[] = {"a", "b", "p.addr", "p.dump"};
static char folder[] = "/tmp/ptedge-image-XXXXXX";
static ptedge_image *image;

static int set_up(void **state)
{
    (void)state;
    return !(image = ptedge_image_new());
}

static int tear_down(void **state)
{
    (void)state;
    ptedge_image_free(image);
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        unlink(files[i]);
    return 0;
}

static void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static void add_text(const char *text, uint64_t address, const struct ptedge_space *space)
{
    OK(ptedge_image_add_memory(image, text, strlen(text), address, space, 0));
}

static const char *text_at(const struct ptedge_space *space, uint64_t address)
{
    static char text[32];
    text[ptedge_image_read(image, space, address, text, sizeof text - 1)] = '\0';
    return text;
}

static struct image_code code_at(uint64_t address)
{
    struct image_code code;
    assert_true(image_find(image, *SPACE(PTEDGE_ANY_SPACE), address, &code));
    return code;
}

/* Data at 0x400000, and code at 0x402100 from offset 0x100: they share a page of the file. */
#define WRITE_ELF(bits, machine, path, code, note_type)                                            \
    do {                                                                                           \
        uint8_t bytes[0x104] = {0};                                                                \
        Elf##bits##_Ehdr header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS##bits, 1, 1},         \
                                   .e_machine = (machine),                                         \
                                   .e_version = 1,                                                 \
                                   .e_phoff = sizeof header,                                       \
                                   .e_phnum = 3,                                                   \
                                   .e_phentsize = sizeof(Elf##bits##_Phdr)};                       \
        Elf##bits##_Phdr segments[] = {                                                            \
            {.p_type = PT_LOAD, .p_vaddr = 0x400000, .p_filesz = 0x100},                           \
            {.p_type = PT_LOAD,                                                                    \
             .p_flags = PF_X,                                                                      \
             .p_offset = 0x100,                                                                    \
             .p_vaddr = 0x402100,                                                                  \
             .p_filesz = 4},                                                                       \
            {.p_type = PT_NOTE, .p_offset = 0xe8, .p_filesz = 20, .p_align = 4}};                  \
        uint32_t note[] = {4, 4, note_type, 0x554e47, 0x64636261};                                 \
        memcpy(mempcpy(bytes, &header, sizeof header), segments, sizeof segments);                 \
        memcpy(bytes + 0xe8, note, sizeof note);                                                   \
        memcpy(bytes + 0x100, code, 4);                                                            \
        write_file(path, bytes, sizeof bytes);                                                     \
    } while (0)

static void newer_code_wins(void **state)
{
    (void)state;
    add_text("aaaaaa", 10, NULL);
    add_text("bb", 12, NULL);
    add_text("cc", 9, NULL);
    assert_string_equal(text_at(NULL, 9), "ccabbaa");
    assert_int_equal(code_at(11).size, 1);
    OK(ptedge_image_remove(image, 13, 14, NULL));
    assert_string_equal(text_at(NULL, 9), "ccab");
    assert_string_equal(text_at(NULL, 15), "a");
    add_text("z", UINT64_MAX, NULL);
    assert_string_equal(text_at(NULL, UINT64_MAX), "z");
    assert_int_equal(ptedge_image_add_memory(image, "zz", 2, UINT64_MAX, NULL, 0),
                     PTEDGE_ERROR_ARGUMENT);
}

static void version_changes_only_with_known_code(void **state)
{
    (void)state;
    add_text("abcd", 10, NULL);
    uint64_t version = image_version(image);
    add_text("ef", 14, NULL);
    add_text("cd", 12, NULL);
    OK(ptedge_image_remove(image, 100, 200, NULL));
    assert_int_equal(image_version(image), version);
    add_text("cdef", 12, NULL);
    assert_int_not_equal(image_version(image), version);
    version = image_version(image);
    add_text("ef", 14, NULL);
    add_text("cdef", 12, NULL);
    assert_int_equal(image_version(image), version);
    add_text("x", 11, NULL);
    assert_int_not_equal(image_version(image), version);
    version = image_version(image);
    OK(ptedge_image_add_memory(image, "x", 1, 11, NULL, PTEDGE_UNTRACED));
    assert_int_not_equal(image_version(image), version);
}

static void spaces_hold_their_own_code(void **state)
{
    (void)state;
    add_text("shared", 0, NULL);
    assert_false(image_has_spaces(image));
    add_text("11", 2, SPACE(1));
    add_text("2", 3, &(struct ptedge_space){2, 7});
    assert_true(image_has_spaces(image));
    assert_string_equal(text_at(SPACE(1), 0), "sh11ed");
    assert_string_equal(text_at(SPACE(2), 0), "sha2ed");
    assert_string_equal(text_at(&(struct ptedge_space){2, 8}, 0), "shared");
    OK(ptedge_image_remove(image, 0, UINT64_MAX, SPACE(1)));
    assert_string_equal(text_at(SPACE(1), 0), "shared");
}

static void ranges_restrict_what_is_traced(void **state)
{
    (void)state;
    add_text("abcdefgh", 0, NULL);
    OK(ptedge_image_trace_range(image, 2, 4));
    assert_false(code_at(0).traced);
    assert_int_equal(code_at(0).size, 2);
    assert_true(code_at(2).traced);
    assert_int_equal(code_at(2).size, 3);
    assert_false(code_at(5).traced);
}

static void elf_offsets_do_not_depend_on_loading(void **state)
{
    (void)state;
    WRITE_ELF(64, EM_X86_64, "a", "code", NT_GNU_BUILD_ID);
    assert_int_equal(symlink("a", "b"), 0);
    OK(ptedge_image_add_elf(image, "a", 0, NULL, 0));
    OK(ptedge_image_add_elf(image, "a", 0x10000, NULL, 0));
    OK(ptedge_image_add_mapping(image, "b", 0, 0x1000, 0x70000, NULL, 0));
    const uint64_t addresses[] = {0x402101, 0x12101, 0x70101};
    const struct ptedge_module *module;
    OK(ptedge_image_module(image, "a", &module));
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(text_at(NULL, addresses[i]), "ode");
        assert_int_equal(code_at(addresses[i]).location.offset, 0x402101);
        assert_ptr_equal(code_at(addresses[i]).location.module, module);
    }
    assert_int_equal(module->build_id_size, 4);
    assert_memory_equal(module->build_id, "abcd", 4);
    assert_int_equal(module->identity, XXH3_64bits("abcd", 4));
    assert_true(ptedge_image_remove_file(image, "b", NULL));
    assert_string_equal(text_at(NULL, 0x12101), "");
}

static void identity_falls_back_to_the_code(void **state)
{
    (void)state;
    WRITE_ELF(32, EM_386, "a", "code", 0);
    OK(ptedge_image_add_elf(image, "a", 0, NULL, 0));
    assert_int_equal(code_at(0x402100).location.module->identity, XXH3_64bits("code", 4));
    WRITE_ELF(64, EM_AARCH64, "b", "code", 0);
    assert_int_equal(ptedge_image_add_elf(image, "b", 0, NULL, 0), PTEDGE_ERROR_FORMAT);
}

static void files_may_vanish_or_shrink(void **state)
{
    (void)state;
    write_file("a", "abcdef", 6);
    write_file("b", "ghijkl", 6);
    OK(ptedge_image_add_raw(image, "a", 2, UINT64_MAX, 10, NULL, 0));
    OK(ptedge_image_add_mapping(image, "b", 0, 4096, 20, NULL, 0));
    assert_int_equal(unlink("a") | truncate("b", 1), 0);
    assert_string_equal(text_at(NULL, 10), "cdef");
    assert_string_equal(text_at(NULL, 20), "");
    assert_int_equal(ptedge_image_add_raw(image, "a", 0, 1, 0, NULL, 0), PTEDGE_ERROR_FILE);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(mkfifo("a", 0600), 0);
    assert_int_equal(ptedge_image_add_raw(image, "a", 0, 1, 0, NULL, 0), PTEDGE_ERROR_FILE);
}

static void cache_limit_drops_and_reloads(void **state)
{
    (void)state;
    write_file("a", "abcdef", 6);
    ptedge_image_set_cache_limit(image, 3);
    OK(ptedge_image_add_raw(image, "a", 0, 3, 10, NULL, 0));
    OK(ptedge_image_add_raw(image, "a", 3, 3, 13, NULL, 0));
    assert_string_equal(text_at(NULL, 10), "abcdef");
    write_file("a", "ABCDEF", 6);
    assert_string_equal(text_at(NULL, 13), "def");
    assert_string_equal(text_at(NULL, 10), "ABCDEF");
}

static void copies_change_and_end_alone(void **state)
{
    (void)state;
    add_text("abc", 0, NULL);
    ptedge_image *original = image;
    image = ptedge_image_copy(original);
    OK(ptedge_image_add_memory(original, "x", 1, 1, NULL, 0));
    ptedge_image_free(original);
    assert_string_equal(text_at(NULL, 0), "abc");
}

static void many_sections_may_come_in_any_order(void **state)
{
    (void)state;
    for (uint64_t address = 200000; address; address -= 2)
        add_text(address % 4 ? "a" : "b", address, NULL);
    ptedge_image *copy = ptedge_image_copy(image);
    OK(ptedge_image_remove(image, 3, 199999, NULL));
    struct ptedge_code code;
    assert_true(ptedge_image_next_code(image, NULL, 3, &code));
    assert_int_equal(code.start.address, 200000);
    assert_false(ptedge_image_next_code(image, NULL, 200001, &code));
    for (uint64_t address = 1; address < 200000; address += 2) {
        assert_true(ptedge_image_next_code(copy, NULL, address, &code));
        assert_int_equal(code.start.address, address + 1);
    }
    ptedge_image_free(copy);
}

static void generated_code_has_a_module(void **state)
{
    const struct ptedge_module *module, *same, *other;
    (void)state;
    OK(ptedge_image_name_module(image, "[jit]", 7, &module));
    OK(ptedge_image_name_module(image, "[jit]", 8, &other));
    OK(ptedge_image_name_module(image, "[jit]", 7, &same));
    assert_true(same == module && other != module && module->has_no_file);
    assert_string_equal(module->path, "[jit]");
    OK(ptedge_image_add_code(image, "abc", 3, &(struct ptedge_location){100, 5, module}, NULL, 0));
    assert_int_equal(code_at(102).location.offset, 7);
    assert_ptr_equal(code_at(102).location.module, module);
}

static void adjacent_pages_merge(void **state)
{
    static uint8_t dump[4][4096] = {{'a'}, {'b'}, {'c'}, {'d'}};
    const uint64_t addresses[] = {0x2000, 0x3001, 0x1000, 0x2000};
    (void)state;
    write_file("p.addr", addresses, sizeof addresses);
    write_file("p.dump", dump, sizeof dump - 1);
    assert_int_equal(ptedge_image_add_pages(image, "p", NULL, 0), PTEDGE_ERROR_FORMAT);
    write_file("p.dump", dump, sizeof dump);
    OK(ptedge_image_add_pages(image, "p", NULL, 0));
    assert_int_equal(code_at(0x1000).size, 0x2000);
    assert_string_equal(text_at(NULL, 0x1000), "c");
    assert_string_equal(text_at(NULL, 0x2000), "d");
    assert_null(code_at(0x1000).location.module);
}

static size_t read_dots(void *context, const struct ptedge_space *space, uint64_t address,
                        uint8_t *buffer, size_t size)
{
    (void)space;
    memset(buffer, '.', size);
    return address < *(uint64_t *)context ? size : 0;
}

static void callback_fills_holes(void **state)
{
    uint64_t end = 5;
    (void)state;
    add_text("ab", 3, NULL);
    ptedge_image_set_callback(image, read_dots, &end);
    assert_string_equal(text_at(NULL, 0), "...ab");
    uint64_t version = image_version(image);
    add_text("x", 0, NULL);
    assert_int_not_equal(image_version(image), version);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(newer_code_wins),
        TEST(version_changes_only_with_known_code),
        TEST(spaces_hold_their_own_code),
        TEST(ranges_restrict_what_is_traced),
        TEST(elf_offsets_do_not_depend_on_loading),
        TEST(identity_falls_back_to_the_code),
        TEST(files_may_vanish_or_shrink),
        TEST(cache_limit_drops_and_reloads),
        TEST(copies_change_and_end_alone),
        TEST(many_sections_may_come_in_any_order),
        TEST(generated_code_has_a_module),
        TEST(adjacent_pages_merge),
        TEST(callback_fills_holes),
    };
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || rmdir(folder) != 0;
}
