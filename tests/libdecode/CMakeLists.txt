ptedge_test_folders()
