rankrun_test(controller
  SOURCES placement_test.cc plan_test.cc pod_builder_test.cc pod_record_test.cc pool_plan_test.cc
    queues_test.cc simulated_pod.cc simulation.cc simulation_test.cc spares_test.cc
  LIBRARIES rankrun_controller rankrun_policy rankrun_coordinator)
