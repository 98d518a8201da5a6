#include "feedback/map.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const struct ptedge_module program = {.identity = 1}, library = {.identity = 2};

static struct ptedge_edge edge_in(const struct ptedge_module *module, uint64_t base, uint64_t from)
{
    return (struct ptedge_edge){.from = {base + from, from, module},
                                .to = {base + from + 2, from + 2, module}};
}

static void slots_ignore_the_load_address_but_not_the_module(void **state)
{
    struct edge_map *map = edge_map_new(MAP_DEFAULT_SIZE);
    struct ptedge_edge low = edge_in(&program, 0x1000, 8), high = edge_in(&program, 0x7000, 8),
                       other = edge_in(&library, 0x1000, 8);

    (void)state;
    assert_int_equal(edge_map_slot(map, &low), edge_map_slot(map, &high));
    assert_int_not_equal(edge_map_slot(map, &low), edge_map_slot(map, &other));
    assert_int_equal(edge_map_edges(map), 2);
    assert_int_equal(edge_map_collisions(map), 0);
    edge_map_free(map);
}

static void only_edges_that_can_vary_get_a_slot(void **state)
{
    struct edge_map *map = edge_map_new(MAP_DEFAULT_SIZE);
    struct ptedge_edge edge = edge_in(&program, 0, 8);

    (void)state;
    for (edge.kind = PTEDGE_EDGE_CONDITIONAL; edge.kind <= PTEDGE_EDGE_STOP; edge.kind++)
        assert_int_equal(edge_map_slot(map, &edge) != PTEDGE_NO_SLOT,
                         edge.kind <= PTEDGE_EDGE_RETURN);
    edge_map_free(map);
}

static void a_full_map_spares_the_first_bytes_and_counts_collisions(void **state)
{
    enum {
        SIZE = 64,
        EDGES = 5000
    };
    struct edge_map *map = edge_map_new(SIZE);

    (void)state;
    for (uint64_t i = 0; i < 2 * EDGES; i++) {
        struct ptedge_edge edge = edge_in(NULL, 0, i % EDGES);
        assert_in_range(edge_map_slot(map, &edge), MAP_FIRST_EDGE_BYTE, SIZE - 1);
    }
    assert_int_equal(edge_map_edges(map), EDGES);
    assert_int_equal(edge_map_collisions(map), EDGES - (SIZE - MAP_FIRST_EDGE_BYTE));
    edge_map_free(map);
}

static void sizes_are_those_that_afl_takes(void **state)
{
    (void)state;
    assert_null(edge_map_size_problem(64));
    assert_null(edge_map_size_problem(8 << 20));
    assert_non_null(edge_map_size_problem(0));
    assert_non_null(edge_map_size_problem(1000));
    assert_non_null(edge_map_size_problem((8 << 20) + 64));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_ignore_the_load_address_but_not_the_module),
        cmocka_unit_test(only_edges_that_can_vary_get_a_slot),
        cmocka_unit_test(a_full_map_spares_the_first_bytes_and_counts_collisions),
        cmocka_unit_test(sizes_are_those_that_afl_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
