rankrun_test(policy SOURCES policy_test.cc LIBRARIES rankrun_policy)
