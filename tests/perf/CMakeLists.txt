ptedge_script_test(perf_script $<TARGET_FILE:scenes64> $<TARGET_FILE:scenes32>)
ptedge_script_test(perf_report)
ptedge_script_test(perf_data)
ptedge_script_test(perf_damage)
