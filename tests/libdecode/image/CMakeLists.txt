ptedge_unit_test(image)
